// Fission's runtime protocol, versions 1 and 2: load one function, then pass every call to it.
"use strict";

const http = require("node:http");
const express = require("express");
const { callFunction } = require("./call.js");
const { setLoadedCode } = require("./causes.js");
const { describeLoadError } = require("./load-error.js");
const { HANDLER_HEADER, VARIABLES_HEADER, readLoadRequest } = require("./load-request.js");
const { load } = require("./load.js");
const { bodyParsers, hasBody } = require("./request-body.js");
const { decodeHead, parseQuery } = require("./request-text.js");
const { bodyMethods } = require("./response-body.js");
const { encodeHeaders } = require("./response-headers.js");
const { stagedPath } = require("./staging.js");

// The router's own limit is lower. This one bounds memory for callers that bypass the router.
const MAX_HEAD_BYTES = 1024 * 1024;
// Variables may come from several secrets, each of up to 1 MiB.
const MAX_LOAD_BYTES = 64 * 1024 * 1024;
const NOT_LOADED = "no function is loaded";

/**
 * @typedef {object} Host what an app takes over from the generic runtime
 * @property {http.Server} server
 * @property {ReturnType<typeof messageClasses>} classes those of its requests and responses
 * @property {Set<import("node:net").Socket>} connections
 */

/**
 * @returns {{host: Host, unload: () => void}} a generic runtime that is not yet listening.
 *   `unload` makes it generic again, which is safe only after the warm-up samples
 */
function createRuntime() {
  /** @type {Function | undefined} */
  let userFunction;
  // Even a failed load may have run code that a second one would inherit.
  let generic = true;

  /** @type {(request: express.Request, response: express.Response) => Promise<void>} */
  async function specialize(request, response) {
    const order = readLoadRequest(request);
    if (!generic) return answerText(response, 400, "Not a generic container");
    generic = false;
    Object.assign(process.env, order.variables);
    try {
      const loaded = await load(order, host);
      setLoadedCode(order, host);
      if (order.variables) response.set(VARIABLES_HEADER, "1");
      if (order.handler) response.set(HANDLER_HEADER, order.handler);
      response.status(202).end();
      if (typeof loaded === "function") userFunction = loaded;
      else loaded.takeOver();
    } catch (error) {
      const description = describeLoadError(error, order, stagedPath());
      console.error(error);
      console.error(description);
      answerText(response, 500, description);
    }
  }

  /** @type {(request: express.Request, response: express.Response) => Promise<void> | void} */
  function serve(request, response) {
    if (userFunction) {
      decodeHead(request);
      encodeHeaders(response);
      return callFunction(userFunction, request, response);
    }
    if (request.path === "/healthz") return answerText(response, 200, "");
    return answerText(response, 500, NOT_LOADED);
  }

  const app = express();
  app.set("query parser", parseQuery);
  Object.assign(app.response, bodyMethods);
  app.post(
    ["/specialize", "/v2/specialize"],
    express.text({ type: () => true, limit: MAX_LOAD_BYTES }),
    specialize,
  );
  // A call without a body skips the parsers, each of which costs a step of Express's router.
  app.use((request, response, next) => (hasBody(request) ? next() : serve(request, response)));
  app.use(bodyParsers(), serve);
  app.use(refuseRequest);

  const classes = messageClasses(app);
  const server = http.createServer({ maxHeaderSize: MAX_HEAD_BYTES, ...classes }, app);
  /** @type {Host} */
  const host = { server, classes, connections: new Set() };
  server.on("connection", (connection) => {
    host.connections.add(connection);
    connection.once("close", () => host.connections.delete(connection));
  });
  server.on("upgrade", (request, socket, head) => {
    if (!userFunction) return refuseUpgrade(socket);
    require("./websocket.js").serveWebSocket(userFunction, request, socket, head);
  });
  // The router enforces all timeouts, and would mistake a closed idle connection for a crash.
  server.keepAliveTimeout = server.headersTimeout = server.requestTimeout = 0;

  function unload() {
    userFunction = undefined;
    generic = true;
  }
  return { host, unload };
}

/**
 * Express swaps the prototype of each request and response, which makes V8 slow at every later use
 * of them. Instances of these classes have that prototype from the start.
 * @param {express.Express} app
 */
function messageClasses(app) {
  class IncomingMessage extends http.IncomingMessage {}
  class ServerResponse extends http.ServerResponse {}
  app.request = Object.setPrototypeOf(IncomingMessage.prototype, app.request);
  app.response = Object.setPrototypeOf(ServerResponse.prototype, app.response);
  return { IncomingMessage, ServerResponse };
}

/**
 * Answers for a request that cannot be parsed. Express's own page would show a stack trace.
 * @param {Error & {status?: number}} error
 * @param {express.Request} _
 * @param {express.Response} response
 * @param {express.NextFunction} next
 */
function refuseRequest(error, _, response, next) {
  if (response.headersSent) next(error);
  else answerText(response, error.status ?? 500, error.message);
}

/** @param {import("node:stream").Duplex} socket */
function refuseUpgrade(socket) {
  socket.on("error", () => socket.destroy());
  socket.end(
    "HTTP/1.1 500 Internal Server Error\r\nConnection: close\r\n" +
      `Content-Length: ${NOT_LOADED.length}\r\n\r\n${NOT_LOADED}`,
    () => socket.destroy(),
  );
}

/**
 * @param {express.Response} response
 * @param {number} status
 * @param {string} text
 */
function answerText(response, status, text) {
  response.status(status).type("text/plain").send(text);
}

module.exports = { createRuntime };
