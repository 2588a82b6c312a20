// Puts a call's request id on each line that the call writes to process.stdout or process.stderr.
// The `troupe` module asks here too for the call that is being served.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");

// The ids that the router passes on. A runtime may also be called without a router.
const FIT_ID = /^[!-~]{1,192}$/;
// An unfinished line that grows beyond this is written as it is, which bounds its memory.
const MAX_HELD_BYTES = 64 * 1024;
const CALL_EVENTS = new Set(["request", "upgrade", "checkContinue", "checkExpectation"]);

/**
 * @typedef {object} Call
 * @property {string} id empty if the call has no fit one
 * @property {import("node:http").IncomingHttpHeaders} headers
 * @property {import("node:stream").Writable} answer the response, or an upgraded socket
 * @property {import("./module/turn/turn.js").Turn} [scope] in a keyed function
 * @property {import("./module/turn/stored-fields.js").TurnHeader} [run] in a workflow
 */

/** @type {AsyncLocalStorage<Call>} */
const currentCall = new AsyncLocalStorage();

/** @param {import("node:events").EventEmitter} server */
function tagLinesOfCalls(server) {
  tagStream(process.stdout);
  tagStream(process.stderr);
  Object.defineProperty(globalThis, Symbol.for("troupe.callStorage"), { value: currentCall });
  /** @type {typeof import("./turns.js") | undefined} */
  let turns;
  const emit = server.emit.bind(server);
  server.emit = (event, ...values) => {
    if (!CALL_EVENTS.has(String(event))) return emit(event, ...values);
    const [request, answer] = values;
    const { headers } = request;
    const given = headers["x-fission-request-id"];
    const id = given && FIT_ID.test(given) ? given : "";
    const isTurn = headers["x-troupe-turn"] !== undefined && event !== "upgrade";
    if (!id && !isTurn && !headers["x-troupe-chain"]) return emit(event, ...values);
    /** @type {Call} */
    const call = { id, headers, answer, scope: undefined, run: undefined };
    emitWithin(call, request);
    emitWithin(call, answer);
    if (!isTurn) return currentCall.run(call, emit, event, ...values);
    const { takeTurn } = (turns ??= require("./turns.js"));
    return currentCall.run(call, () => takeTurn(call, request, answer) || emit(event, ...values));
  };
}

/**
 * A body's events and a hang-up come from the connection, which is older than the call.
 * @param {Call} call
 * @param {import("node:events").EventEmitter} emitter
 */
function emitWithin(call, emitter) {
  const { emit } = emitter;
  emitter.emit = function (...values) {
    if (currentCall.getStore() === call) return emit.apply(this, values);
    return currentCall.run(call, () => emit.apply(this, values));
  };
}

/**
 * Text here has one character for each byte, so that a write may end inside a character.
 * @param {NodeJS.WriteStream} stream
 */
function tagStream(stream) {
  /** @type {(chunk: any, encoding?: any, done?: any) => boolean} */
  const write = stream.write.bind(stream);
  /** @type {WeakMap<Call, string>} held back, so that other calls cannot write into them */
  const unfinished = new WeakMap();
  let isMidLine = false;

  /** @type {(call: Call, lines: string[], done?: unknown) => boolean} */
  function writeLines({ id }, lines, done) {
    let text = isMidLine ? "\n" : "";
    isMidLine = false;
    for (const line of lines) text += `${tag(line, id)}\n`;
    return write(text, "latin1", done);
  }

  /** @type {(call: Call, line: string) => void} */
  function hold(call, line) {
    const finish = () => {
      const held = unfinished.get(call);
      unfinished.delete(call);
      if (held) writeLines(call, [held]);
    };
    if (!unfinished.has(call)) {
      if (!line) return;
      if (call.answer.destroyed) setImmediate(finish);
      else call.answer.once("close", finish);
    }
    unfinished.set(call, line);
  }

  /** @type {typeof write} */
  function writeTagged(chunk, encoding, done) {
    if (typeof chunk !== "string" && !(chunk instanceof Uint8Array))
      return write(chunk, encoding, done);
    const call = currentCall.getStore();
    if (!call?.id) {
      if (chunk.length > 0) isMidLine = chunk.at(-1) !== "\n" && chunk.at(-1) !== 0x0a;
      return write(chunk, encoding, done);
    }
    if (typeof encoding === "function") [encoding, done] = [undefined, encoding];
    const bytes = typeof chunk === "string" ? Buffer.from(chunk, encoding) : Buffer.from(chunk);
    const lines = ((unfinished.get(call) ?? "") + bytes.toString("latin1")).split("\n");
    const isTooLong = lines[lines.length - 1].length > MAX_HELD_BYTES;
    hold(call, isTooLong ? "" : (lines.pop() ?? ""));
    if (lines.length > 0) return writeLines(call, lines, done);
    if (typeof done === "function") process.nextTick(done, null);
    return true;
  }

  // pino sees that `write` was replaced, and then uses it in place of the descriptor.
  stream.write = writeTagged;
}

/** @type {(line: string, id: string) => string} */
function tag(line, id) {
  const fields = line.startsWith("{") && parseObject(line);
  if (!fields) return `requestId=${id} ${line}`;
  if (Object.hasOwn(fields, "requestId")) return line;
  const comma = Object.keys(fields).length > 0 ? "," : "";
  return `{"requestId":${JSON.stringify(id)}${comma}${line.slice(1)}`;
}

/** @type {(line: string) => object | undefined} */
function parseObject(line) {
  // This spares what console.log makes of an object the cost of an exception.
  if (!/^\{\s*["}]/.test(line) || !(line.endsWith("}") || line.endsWith("}\r"))) return undefined;
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

module.exports = { currentCall, tagLinesOfCalls };
