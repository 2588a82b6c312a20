// Fission's runtime protocol, versions 1 and 2: load one function, then pass every call to it.
"use strict";

const http = require("node:http");
const express = require("express");
const { callFunction } = require("./call.js");
const { describeLoadError } = require("./load-error.js");
const { VARIABLES_HEADER, readLoadRequest } = require("./load-request.js");
const { loadFunction } = require("./loader.js");

// The router allows less. This only bounds what a direct caller can make a runtime hold.
const MAX_HEAD_BYTES = 1024 * 1024;
// Variables may come from several secrets, each of up to 1 MiB.
const MAX_LOAD_BYTES = 64 * 1024 * 1024;
const NOT_LOADED = "no function is loaded";

/**
 * @returns {{server: http.Server, unload: () => void}} a generic runtime that is not yet listening.
 *   `unload` makes it generic again, which is only safe after code of our own
 */
function createRuntime() {
  /** @type {Function | undefined} */
  let userFunction;
  // Even a failed load may have run code that a second one would inherit.
  let generic = true;

  /** @type {(request: express.Request, response: express.Response) => Promise<void>} */
  async function specialize(request, response) {
    const { codePath, entryPoint, variables } = readLoadRequest(request);
    if (!generic) return answerText(response, 400, "Not a generic container");
    generic = false;
    Object.assign(process.env, variables);
    try {
      userFunction = await loadFunction(codePath, entryPoint);
      if (variables) response.set(VARIABLES_HEADER, "1");
      response.status(202).end();
    } catch (error) {
      const description = describeLoadError(error, codePath);
      console.error(error);
      console.error(description);
      answerText(response, 500, description);
    }
  }

  const app = express();
  app.post(
    ["/specialize", "/v2/specialize"],
    express.text({ type: () => true, limit: MAX_LOAD_BYTES }),
    specialize,
  );
  app.use(bodyParsers());
  app.use((request, response) => {
    if (userFunction) return callFunction(userFunction, request, response);
    if (request.path === "/healthz") return answerText(response, 200, "");
    return answerText(response, 500, NOT_LOADED);
  });
  app.use(refuseRequest);

  const server = http.createServer({ maxHeaderSize: MAX_HEAD_BYTES, ...messageClasses(app) }, app);
  server.on("upgrade", (request, socket, head) => {
    if (!userFunction) return refuseUpgrade(socket);
    require("./websocket.js").serveWebSocket(userFunction, request, socket, head);
  });
  // The router owns every deadline, and could not tell an idle close from a crash.
  server.keepAliveTimeout = server.headersTimeout = server.requestTimeout = 0;

  function unload() {
    userFunction = undefined;
    generic = true;
  }
  return { server, unload };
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

/** @returns {express.RequestHandler[]} */
function bodyParsers() {
  const limit = process.env.BODY_PARSER_LIMIT || "1mb";
  return [
    express.urlencoded({ limit, extended: false }),
    express.json({ limit }),
    express.raw({ limit }),
    express.text({ limit, type: "text/*" }),
  ];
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
