// An exchange for checkpoints, at a fraction of the CPU time that Node's HTTP client takes. It reads
// only what the node answers to them: a short head, and at most a body with a Content-Length.
"use strict";

const net = require("node:net");
const { callStorage } = require("../listener.js");
const { Response } = require("../values.js");

// Far below the node's limit for idle connections, so that no request meets one as it closes.
const SILENCE_SECONDS = 15;
const MAX_ANSWER_BYTES = 64 * 1024;
const COMMITTED = new Response(204, {}, Buffer.alloc(0));

/** @typedef {Response | import("../connection.js").Failure} Outcome */

// All connections can share it, since each read is copied at once.
const buffer = Buffer.alloc(16 * 1024);
/** @type {Set<Connection>} */
const idle = new Set();

class Connection {
  #socket;
  #isConnected = false;
  /** With one character for each byte. */
  #received = "";
  /** @type {((outcome: Outcome) => void) | undefined} */
  #settle;

  /** @param {import("node:http").RequestOptions} address */
  constructor({ hostname, port }) {
    const onread = { buffer, callback: (/** @type {number} */ size) => this.#read(size) };
    const options = { host: String(hostname), port: Number(port ?? 80), noDelay: true, onread };
    this.#socket = net
      .connect(options, () => (this.#isConnected = true))
      .setTimeout(SILENCE_SECONDS * 1000, () => this.#fail("timeout", "connecting timed out"))
      .on("error", (error) => this.#fail("answer_lost", error.message || String(error)))
      .on("end", () => this.#fail("answer_lost", "the node closed it"))
      // The open call keeps the process alive, and an idle connection is no unfinished work.
      .unref();
  }

  /** @type {(request: Buffer, settle: (outcome: Outcome) => void) => void} */
  send(request, settle) {
    idle.delete(this);
    this.#settle = settle;
    this.#socket.write(request);
  }

  /** @param {number} size */
  #read(size) {
    const text = (this.#received += buffer.toString("latin1", 0, size));
    const answer = readAnswer(text);
    if (!this.#settle || text.length > MAX_ANSWER_BYTES) {
      this.#fail("answer_lost", "the answer is not a node's");
    } else if (answer === COMMITTED && !/^connection: *close/im.test(text)) {
      this.#received = "";
      idle.add(this);
      this.#finish(answer);
    } else if (answer) {
      this.#socket.destroy();
      this.#finish(answer);
    }
    return true;
  }

  /** @type {(code: "answer_lost" | "timeout", cause: string) => void} */
  #fail(code, cause) {
    idle.delete(this);
    this.#socket.destroy();
    this.#finish({ code: this.#isConnected ? code : "not_sent", cause });
  }

  /** @param {Outcome} outcome */
  #finish(outcome) {
    this.#settle?.(outcome);
    this.#settle = undefined;
  }
}

/**
 * @param {string} text
 * @returns {Outcome | undefined} nothing until it is complete
 */
function readAnswer(text) {
  const headEnd = text.indexOf("\r\n\r\n");
  if (headEnd < 0) return undefined;
  const status = text.startsWith("HTTP/1.") ? Number(text.slice(9, 12)) : NaN;
  if (status === 204) return COMMITTED;
  if (!(status >= 400)) return { code: "answer_lost", cause: "the answer is not a node's" };
  const lines = text.slice(0, headEnd).matchAll(/^([\w-]+): *(.*)/gm);
  const headers = Object.fromEntries(
    [...lines].map(([, name, value]) => [name.toLowerCase(), value]),
  );
  const body = Buffer.from(text.slice(headEnd + 4), "latin1");
  const isComplete = !(body.length < Number(headers["content-length"]));
  return isComplete ? new Response(status, headers, body) : undefined;
}

/** @type {typeof import("../connection.js").exchange} */
function exchangeBriefly(options, body = Buffer.alloc(0)) {
  const headers = /** @type {Record<string, string>} */ (options.headers);
  const host = options.hostname?.includes(":") ? `[${options.hostname}]` : options.hostname;
  let head = `${options.method} ${options.path} HTTP/1.1\r\nhost: ${host}:${options.port ?? 80}\r\n`;
  for (const name in headers) head += `${name}: ${headers[name]}\r\n`;
  const request = Buffer.concat([Buffer.from(`${head}\r\n`, "latin1"), body]);
  const [kept] = idle;
  // Made outside the call, which a kept connection would otherwise hold in memory.
  const connection = kept ?? callStorage().run(undefined, () => new Connection(options));
  return new Promise((resolve) => connection.send(request, resolve));
}

module.exports = { SILENCE_SECONDS, exchangeBriefly };
