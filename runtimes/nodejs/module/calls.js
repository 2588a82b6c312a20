// Direct calls, stored calls and events.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const { inspect } = require("node:util");
const {
  callTarget,
  durationText,
  headerFields,
  headerValue,
  queryText,
  refuseOptions,
  withPayload,
} = require("./arguments.js");
const { ResponseError, TroupeError } = require("./errors.js");
const {
  DEFAULT_TIMEOUT_SECONDS,
  FIRST_PAUSE_MS,
  LONGEST_PAUSE_MS,
  functionListener,
  perform,
} = require("./listener.js");

const LOCATION = /^\/v1\/call\/[!-~]+[?&]troupe-call=[!-~]+-([0-9a-f]{32})$/;

/** @type {typeof import("./index.js").call} */
async function call(name, payload, { timeout = Infinity, ...options } = {}) {
  const request = requestTo(name, payload, options);
  return perform(functionListener(), { ...request, action: `call to '${name}'` }, timeout);
}

/** @type {typeof import("./index.js").send} */
async function send(name, payload, { delay, idempotencyKey, timeout, ...options } = {}) {
  const request = { ...requestTo(name, payload, options), action: `send to '${name}'` };
  const { headers } = request;
  headers["x-fission-invoke-mode"] = "async";
  if (delay !== undefined) headers["x-troupe-delay"] = durationText("delay", delay);
  if (idempotencyKey !== undefined)
    headers["idempotency-key"] = headerValue("idempotencyKey", idempotencyKey);
  headers["idempotency-key"] ??= require("node:crypto").randomUUID();
  if (!headers["idempotency-key"].trim())
    throw new TypeError("idempotencyKey is empty. Give a key, or leave the option out");
  const response = await perform(functionListener(), { ...request, isRepeatable: true }, timeout);
  return new Receipt(String(response.headers.location));
}

/**
 * @param {string} name
 * @param {unknown} payload
 * @param {Omit<import("./index.js").CallOptions, "timeout">} options
 */
function requestTo(name, payload, { method = "POST", path, query, headers, ...unknown }) {
  refuseOptions(unknown);
  const target = callTarget(name, path, query);
  /** @type {{headers: Record<string, string>, body?: Uint8Array}} */
  const content = withPayload(headerFields(headers), payload);
  return { method, target, ...content };
}

/** @type {typeof import("./index.js").publish} */
async function publish(topic, payload, { contentType, timeout, ...unknown } = {}) {
  refuseOptions(unknown);
  const request = {
    action: `publish to '${topic}'`,
    method: "POST",
    target: `/v1/eventing/topic/publish${queryText({ topic })}`,
    ...withPayload(headerFields({ "Content-Type": contentType }), payload),
  };
  return (await perform(functionListener(), request, timeout)).json().receivers;
}

class Receipt {
  /** @param {string} location */
  constructor(location) {
    const parts = LOCATION.exec(location);
    if (!parts)
      throw new TypeError(`${inspect(location)} is not the \`location\` of a receipt from send()`);
    this.id = `asyncinv/${parts[1]}`;
    this.location = location;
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

/**
 * The status cannot tell, since the function's own answer may be a 202 too.
 * @param {import("./values.js").Response} response
 */
function hasEnded({ headers }) {
  return ["succeeded", "dead", "failed"].includes(String(headers["x-troupe-call-state"]));
}

module.exports = { Receipt, call, publish, send };
