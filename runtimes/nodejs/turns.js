// Gives a keyed function's call its turn, in every handler format, and calls `alarm` for an alarm.
// It is imported with the first turn.
"use strict";

const { noteError } = require("./causes.js");
const { entryExports } = require("./loader.js");
const { answerAlarm, answerText, beginTurn, takeTurnHeader } = require("./module/turn/messages.js");

const NO_ALARM =
  "this key's alarm is due, and the function has no alarm(). Export a function of that name from" +
  " the entry point's module";

/**
 * @param {import("./call-log.js").Call} call
 * @param {import("node:http").IncomingMessage} request
 * @param {import("node:http").ServerResponse} response
 * @returns {boolean} whether the call is dealt with, and so is not for the handler
 */
function takeTurn(call, request, response) {
  let header;
  try {
    header = takeTurnHeader(request);
  } catch (error) {
    answerText(response, 400, /** @type {Error} */ (error).message);
    return true;
  }
  if (header.type === "run") call.run = header;
  else call.scope = beginTurn(header, response);
  if (header.type !== "alarm") return false;
  answerAlarm(callAlarm, response, (error) => {
    console.error(error);
    noteError(response, error);
  });
  return true;
}

/** CommonJS's exports arrive as `default`, and a compiled ES module's own default is inside that. */
function callAlarm() {
  const exported = entryExports();
  const owners = [exported.default, exported, exported.default?.default];
  const owner = owners.find((one) => typeof one?.alarm === "function");
  if (!owner) throw new Error(NO_ALARM);
  return owner.alarm();
}

module.exports = { takeTurn };
