// Direct calls, stored calls, events and signals.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const { inspect } = require("node:util");
const {
  callTarget,
  checkFunctionName,
  checkKey,
  durationText,
  headerFields,
  headerValue,
  milliseconds,
  queryText,
  refuseOptions,
  withPayload,
  withinAYear,
} = require("./arguments.js");
const { ResponseError, TroupeError } = require("./errors.js");
const { stringify } = require("./json.js");
const {
  DEFAULT_TIMEOUT_SECONDS,
  FIRST_PAUSE_MS,
  LONGEST_PAUSE_MS,
  currentCall,
  functionListener,
  perform,
} = require("./listener.js");

const LOCATION = /^\/v1\/call\/[!-~]+[?&]troupe-call=[!-~]+-([0-9a-f]{32})$/;

/** @type {typeof import("./index.js").call} */
async function call(name, payload, { key, idempotencyKey, timeout = Infinity, ...options } = {}) {
  const request = requestTo(name, payload, options);
  addKeys(request.headers, key, idempotencyKey);
  const repeats = {
    isRepeatable: key !== undefined && idempotencyKey !== undefined,
    passingRefusal: "turn_conflict",
  };
  const action = `call to '${name}'`;
  return perform(functionListener(), { ...request, ...repeats, action }, timeout);
}

/** @type {typeof import("./index.js").send} */
async function send(name, payload, { key, delay, idempotencyKey, timeout, ...options } = {}) {
  const request = { ...requestTo(name, payload, options), action: `send to '${name}'` };
  const { headers } = request;
  addKeys(headers, key, idempotencyKey);
  const scope = currentCall()?.scope;
  if (scope) {
    await scope.post("send", name, stagedSend(name, request, delay));
    return STAGED_RECEIPT;
  }
  headers["x-fission-invoke-mode"] = "async";
  if (delay !== undefined) headers["x-troupe-delay"] = durationText("delay", delay);
  headers["idempotency-key"] ??= require("node:crypto").randomUUID();
  const response = await perform(functionListener(), { ...request, isRepeatable: true }, timeout);
  const receipt = new Receipt(String(response.headers.location));
  if (response.body.includes('"runId"')) receipt.runId = response.json().runId;
  return receipt;
}

/**
 * @param {string} name
 * @param {unknown} payload
 * @param {Pick<import("./index.js").CallOptions, "method" | "path" | "query" | "headers">} options
 */
function requestTo(name, payload, { method = "POST", path, query, headers, ...unknown }) {
  refuseOptions(unknown);
  const target = callTarget(name, path, query);
  /** @type {{headers: Record<string, string>, body?: Uint8Array}} */
  const content = withPayload(headerFields(headers), payload);
  return { method, target, ...content };
}

/** @type {(headers: Record<string, string>, key?: string, idempotencyKey?: string) => void} */
function addKeys(headers, key, idempotencyKey) {
  if (key !== undefined) headers["x-troupe-key"] = encodeURIComponent(checkKey("key", key));
  if (idempotencyKey !== undefined)
    headers["idempotency-key"] = headerValue("idempotencyKey", idempotencyKey);
  if (headers["idempotency-key"]?.trim() === "")
    throw new TypeError("idempotencyKey is empty. Give a key, or leave the option out");
}

/**
 * A send as an entry of a turn's changes.
 * @param {string} name
 * @param {ReturnType<typeof requestTo>} request
 * @param {import("./index.js").Duration} [delay]
 */
function stagedSend(name, { method, target, headers, body }, delay) {
  const texts = Object.entries(headers).map(([header, bytes]) => [header, asText(bytes)]);
  const {
    "x-troupe-key": key,
    "idempotency-key": idempotencyKey,
    ...rest
  } = Object.fromEntries(texts);
  delete rest["x-troupe-authorization"]; // A stored call keeps no credentials.
  return {
    function: name,
    key: key && decodeURIComponent(key),
    method: method.toUpperCase(),
    path: target.slice(`/v1/call/${name}`.length).replace(/^\/?/, "/"),
    headers: rest,
    body: base64Of(body),
    delay: delay === undefined ? undefined : withinAYear("delay", milliseconds("delay", delay)),
    idempotencyKey,
  };
}

/** @param {string} bytes a header's value, with one character for each byte */
const asText = (bytes) => Buffer.from(bytes, "latin1").toString();

/** @param {Uint8Array} [body] */
const base64Of = (body) => (body ? Buffer.from(body).toString("base64") : "");

/** @type {typeof import("./index.js").publish} */
async function publish(topic, payload, { contentType, timeout, ...unknown } = {}) {
  refuseOptions(unknown);
  /** @type {{headers: Record<string, string>, body?: Uint8Array}} */
  const { headers, body } = withPayload(headerFields({ "Content-Type": contentType }), payload);
  const scope = currentCall()?.scope;
  if (scope) {
    const event = { topic, contentType: headers["content-type"], body: base64Of(body) };
    return void (await scope.post("publish", checkKey("the topic", topic), event));
  }
  const target = `/v1/eventing/topic/publish${queryText({ topic })}`;
  const request = { action: `publish to '${topic}'`, method: "POST", target, headers, body };
  return (await perform(functionListener(), request, timeout)).json().receivers;
}

/** @type {typeof import("./index.js").signal} */
async function signal(workflow, runId, name, value = null, { timeout, ...unknown } = {}) {
  refuseOptions(unknown);
  const run = { function: checkFunctionName(workflow), id: checkKey("a run's id", runId) };
  const text = stringify(value, `signal '${checkKey("a signal's name", name)}'`);
  const scope = currentCall()?.scope;
  if (scope) return void (await scope.post("signal", name, { ...run, name, value: text }));
  const request = {
    action: `signal '${name}' to run '${runId}' of '${workflow}'`,
    method: "POST",
    target: `/v1/runs/signal${queryText({ ...run, signal: name })}`,
    headers: { "content-type": "application/json" },
    body: Buffer.from(text),
  };
  await perform(functionListener(), request, timeout);
}

class Receipt {
  /** @param {string} location */
  constructor(location) {
    const parts = LOCATION.exec(location);
    if (!parts)
      throw new TypeError(`${inspect(location)} is not the \`location\` of a receipt from send()`);
    this.id = `asyncinv/${parts[1]}`;
    this.location = location;
    /** @type {string | undefined} */
    this.runId = undefined;
  }

  async done() {
    try {
      return hasEnded(await this.#look());
    } catch (error) {
      if (!(error instanceof ResponseError)) throw error;
      if (hasEnded(error.response) || ["cancelled", "no_answer"].includes(error.code)) return true;
      throw error;
    }
  }

  async result({ timeout = DEFAULT_TIMEOUT_SECONDS, ...unknown } = {}) {
    refuseOptions(unknown);
    const deadline = performance.now() + timeout * 1000;
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      const response = await this.#look();
      if (hasEnded(response)) return response;
      const left = deadline - performance.now();
      if (!(left > 0)) {
        throw new TroupeError(
          `result of ${this.id}: the call has not ended within ${timeout} s, and goes on.` +
            " Ask again later, or raise timeout",
          "timeout",
        );
      }
      await sleep(Math.min(pause, left));
    }
  }

  async cancel() {
    const request = { action: `cancel of ${this.id}`, method: "DELETE", target: this.location };
    try {
      const { status } = await perform(functionListener(), request);
      return status === 202 ? "running" : "cancelled";
    } catch (error) {
      if (error instanceof ResponseError && error.code === "conflict") return "ended";
      throw error;
    }
  }

  #look() {
    const request = { action: `result of ${this.id}`, method: "GET", target: this.location };
    return perform(functionListener(), { ...request, isRepeatable: true });
  }
}

/** @returns {never} */
function refuseInTurn() {
  throw new TroupeError(
    "a send in a turn or a workflow is stored only with its commit, and so has no receipt." +
      " For an answer, use call(), or workflow.child()",
    "in_turn",
  );
}

/** @type {Receipt} */
const STAGED_RECEIPT = Object.create(Receipt.prototype, {
  id: { get: refuseInTurn },
  location: { get: refuseInTurn },
  runId: { get: refuseInTurn },
  done: { value: async () => refuseInTurn() },
  result: { value: async () => refuseInTurn() },
  cancel: { value: async () => refuseInTurn() },
  // A step may return what its last send gave.
  toJSON: { value: () => null },
});

/**
 * The status cannot tell, since the function's own answer may be a 202 too.
 * @param {import("./values.js").Response} response
 */
function hasEnded({ headers }) {
  return ["succeeded", "dead", "failed"].includes(String(headers["x-troupe-call-state"]));
}

module.exports = { Receipt, call, publish, send, signal };
