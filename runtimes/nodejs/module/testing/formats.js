// Calls a handler as the runtime does for its format, without a socket.
"use strict";

const { AsyncResource } = require("node:async_hooks");
const http = require("node:http");
const querystring = require("node:querystring");
const { Duplex } = require("node:stream");
const { buffer } = require("node:stream/consumers");
const { encode } = require("../arguments.js");
const { Response: Answer } = require("../values.js");

/** @typedef {import("./messages.js").Call} Call */
/**
 * @callback Format
 * @param {any} handler
 * @param {Call} call
 * @param {() => void} onHead for a handler that may go on after its answer has begun
 * @returns {Promise<Answer>}
 */

/** @type {(status: number, body: unknown, given?: any) => Answer} */
function answerOf(status, body, given = {}) {
  const headers = Object.fromEntries(new Headers(given));
  if (body === undefined || body === null) return new Answer(status, headers, Buffer.alloc(0));
  const content =
    typeof body === "string" ? { type: "text/html", body: Buffer.from(body) } : encode(body);
  return new Answer(
    status,
    { "content-type": content.type, ...headers },
    Buffer.from(content.body),
  );
}

/** @param {Call} call */
function payloadOf(call) {
  const type = call.headers["content-type"] ?? "";
  if (call.body.length === 0) return undefined;
  if (type.startsWith("application/json")) return call.json();
  if (type.startsWith("application/x-www-form-urlencoded"))
    return { ...querystring.parse(call.text) };
  return type.startsWith("text/") ? call.text : call.body;
}

/** @param {Response} response */
async function readFetchResponse(response) {
  const headers = Object.fromEntries(response.headers);
  return new Answer(response.status, headers, Buffer.from(await response.arrayBuffer()));
}

/** @type {Format} */
async function payload(handler, call) {
  const { type, body } = encode((await handler(payloadOf(call))) ?? null);
  return new Answer(200, { "content-type": type }, Buffer.from(body));
}

/** @type {Format} */
async function fission(handler, call, onHead) {
  const { method, path: url, headers } = call;
  const [, path, query] = /^([^?]*)\??(.*)$/.exec(url) ?? [];
  const request = {
    method,
    url,
    path,
    query: { ...querystring.parse(query) },
    headers,
    body: payloadOf(call),
    rawBody: call.body,
    get: (/** @type {string} */ name) => headers[name.toLowerCase()],
  };
  const context = {
    request,
    get response() {
      throw new TypeError("the stand-in has no context.response. Return the answer instead");
    },
  };
  const answer = await (handler.length < 2
    ? handler(context)
    : new Promise((resolve, reject) => {
        /** @type {(status: number, body: unknown, headers: unknown) => void} */
        function callback(status, body, headers) {
          onHead();
          resolve({ status, body, headers });
        }
        Promise.resolve(handler(context, callback)).catch(reject);
      }));
  if (!answer?.status)
    throw new TypeError(
      "the function returned no status. Return an object such as { status: 200 }",
    );
  const body = await answer.body;
  onHead();
  if (answer instanceof Response) return readFetchResponse(answer);
  return answerOf(answer.status, body, answer.headers);
}

/** @type {Format} */
async function fetch(handler, { method, path, headers, body }, onHead) {
  const init = { method, headers, body: body.length > 0 ? new Uint8Array(body) : undefined };
  const app = typeof handler.fetch === "function" ? handler : { fetch: handler };
  const context = { waitUntil() {}, passThroughOnException() {}, props: {} };
  const response = await app.fetch(
    new Request(`http://localhost${path}`, init),
    { ...process.env },
    context,
  );
  if (!(response instanceof Response)) throw new TypeError("fetch did not return a Response");
  onHead();
  return readFetchResponse(response);
}

/** @type {Format} */
function nodeHttp(handler, { method, path, headers, body }, onHead) {
  return new Promise((resolve, reject) => {
    /** @type {(request: http.IncomingMessage, response: any) => Promise<void>} */
    async function serve(request, response) {
      request.emit = AsyncResource.bind(request.emit.bind(request));
      response.writeHead = (/** @type {any[]} */ ...values) => {
        onHead();
        return Reflect.apply(http.ServerResponse.prototype.writeHead, response, values);
      };
      await handler(request, response);
    }
    const [near, far] = connectedPair();
    const serveInCall = AsyncResource.bind(serve);
    http.createServer((...pair) => serveInCall(...pair).catch(reject)).emit("connection", far);
    const length = { "content-length": body.length };
    const options = {
      method,
      path,
      headers: { ...headers, ...length },
      createConnection: () => near,
    };
    http
      .request(options, (response) => {
        const read = (/** @type {Buffer} */ bytes) =>
          resolve(new Answer(Number(response.statusCode), response.headers, bytes));
        buffer(response).then(read, reject);
      })
      .on("error", reject)
      .end(body);
  });
}

function connectedPair() {
  /** @type {Duplex[]} */
  const pair = [1, 0].map(
    (other) =>
      new Duplex({
        read() {},
        write(chunk, _, done) {
          pair[other].push(chunk);
          done();
        },
        final(done) {
          pair[other].push(null);
          done();
        },
        destroy(error, done) {
          pair[other].push(null);
          done(error);
        },
      }),
  );
  return pair;
}

/** @type {Record<string, Format>} */
const FORMATS = { fission, fetch, "node-http": nodeHttp, payload };

module.exports = { FORMATS };
