// `troupe/server`: gives a function's own server what the runtime gives to a handler.
"use strict";

const { AsyncResource } = require("node:async_hooks");
const { refuseOptions } = require("../arguments.js");
const { callStorage, currentCall } = require("../listener.js");
const {
  TURN_HEADER,
  answerAlarm,
  answerText,
  beginTurn,
  takeTurnHeader,
} = require("./messages.js");

function noAlarm() {
  throw new Error("this key's alarm is due. Give withTurns() the option alarm, a function");
}

/** @type {typeof import("../server.js").withTurns} */
function withTurns(listener, { alarm = noAlarm, ...unknown } = {}) {
  refuseOptions(unknown);
  return function (request, response) {
    const isTurn = TURN_HEADER in request.headers;
    // The runtime or the stand-in serves this server, and has done the same already.
    if (!isTurn && currentCall()?.scope) return listener(request, response);
    let header;
    try {
      header = isTurn ? takeTurnHeader(request) : undefined;
    } catch (error) {
      return answerText(response, 400, /** @type {Error} */ (error).message);
    }
    const scope = header && beginTurn(header, response);
    return callStorage().run({ ...currentCall(), headers: request.headers, scope }, () => {
      if (header?.type === "alarm") return answerAlarm(alarm, response, console.error);
      // A body's events come from the connection, which is older than the call.
      request.emit = AsyncResource.bind(request.emit.bind(request));
      return listener(request, response);
    });
  };
}

module.exports = { withTurns };
