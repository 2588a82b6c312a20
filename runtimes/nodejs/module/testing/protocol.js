// The node's function listener in memory, so that the module's own requests reach the stand-in.
"use strict";

const { milliseconds } = require("../arguments.js");
const { Response } = require("../values.js");
const { Call, Event, NO_CONTENT, Refusal, answerOfRefusal, jsonAnswer } = require("./messages.js");

const CALL_TARGET = /^\/v1\/call\/([^/?]+)\/?(.*)$/;

/** @typedef {import("./ledger.js").Ledger} Ledger */
/** @typedef {{method: string, target: string, headers: Record<string, string>, body: Buffer}} Request */

/**
 * @param {Ledger} ledger
 * @param {import("./stored-run.js").StoredRun} [run] the one whose code makes the requests
 * @returns {import("../listener.js").Listener}
 */
function listenerOf(ledger, run) {
  /** @param {Request} request */
  async function answer(request) {
    const { method, target, headers, body } = request;
    const { pathname, searchParams } = new URL(target, "http://stand-in");
    /** @param {string} name */
    const query = (name) => searchParams.get(name) ?? "";
    if (searchParams.has("troupe-call")) return answerReceipt(ledger, method, query("troupe-call"));
    switch (pathname) {
      case "/v1/turn/checkpoint":
        if (run) ledger.commit(run.key, JSON.parse(body.toString()), run);
        return NO_CONTENT;
      case "/v1/runs/signal":
        ledger.run(query("function"), query("id")).signal(query("signal"), body.toString());
        return NO_CONTENT;
      case "/v1/eventing/topic/publish":
        ledger.events.push(new Event(query("topic"), headers["content-type"], body));
        return jsonAnswer(200, { published: true, receivers: 0 });
      default:
        return answerCall(ledger, request);
    }
  }
  /** @type {typeof import("../connection.js").exchange} */
  function exchange({ method = "GET", path, headers }, body = Buffer.alloc(0)) {
    const fields = /** @type {Record<string, string>} */ (headers);
    const request = { method, target: String(path), headers: fields, body: Buffer.from(body) };
    return answer(request).catch(answerOfRefusal);
  }
  return { url: "http://stand-in", token: "", exchange };
}

/** @type {(ledger: Ledger, request: Request) => Promise<Response> | Response} */
function answerCall(ledger, { method, target, headers: given, body }) {
  const [, name, path] = CALL_TARGET.exec(target) ?? [];
  const {
    "x-troupe-key": key,
    "x-troupe-delay": delay = "0",
    "x-fission-invoke-mode": mode,
    "x-troupe-authorization": authorization,
    "idempotency-key": idempotencyKey,
    ...headers
  } = given;
  delete headers.authorization;
  if (mode) delete headers["x-troupe-chain"];
  else if (authorization) headers.authorization = authorization;
  const parts = { function: name, method: method.toUpperCase(), path: `/${path}`, headers, body };
  const dueAt = ledger.agenda.now + milliseconds("delay", delay);
  const call = new Call({ ...parts, key: key && decodeURIComponent(key) }, dueAt);
  const isRun = Boolean(ledger.receiverOf(call).main);
  if (!mode && !isRun) return ledger.call(call, { isStored: false, idempotencyKey });

  const { callId } = mode ? ledger.send(call, idempotencyKey) : ledger.store(call, idempotencyKey);
  const ids = {
    invocationId: `asyncinv/${callId}`,
    runId: isRun ? (call.key ?? callId) : undefined,
  };
  return jsonAnswer(202, ids, { location: `/v1/call/${name}?troupe-call=POST-${callId}` });
}

/** @type {(ledger: Ledger, method: string, token: string) => Promise<Response>} */
async function answerReceipt(ledger, method, token) {
  const stored = ledger.stored.get(token.slice(-32));
  if (!stored) throw new Refusal(404, "not_found", "there is no such stored call");
  if (method === "DELETE") {
    stored.cancel();
    return jsonAnswer(stored.state === "cancelled" ? 200 : 202, {});
  }
  // Nothing else runs the call while its sender waits.
  await ledger.agenda.runDue();
  const { state, answer } = stored;
  if (state === "cancelled") throw new Refusal(410, "cancelled", "the call was cancelled");
  if (!answer) return jsonAnswer(202, { state });
  return new Response(
    answer.status,
    { ...answer.headers, "x-troupe-call-state": state },
    answer.body,
  );
}

module.exports = { listenerOf };
