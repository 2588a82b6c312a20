// Serves `{ fetch(request, env, ctx) }` through Hono's adapter, which also takes any other such code.
"use strict";

const { Response: NativeResponse } = globalThis;
const { RequestError, getRequestListener } = require("@hono/node-server");
const { UPSTREAM_ONLY } = require("../fetch-response.js");
const { waitUntil } = require("./shutdown.js");

const NOT_A_RESPONSE =
  "fetch did not return a Response. For a function that returns a status or a statusCode," +
  " use --handler fission or --handler lambda";

/**
 * Makes the variables one call's `env`, without the cost of a copy. Hono's helpers for Node.js find
 * the request and the response in it, and a list of its keys does not.
 */
class Bindings {
  /** @param {Record<string, any>} node */
  constructor(node) {
    this.node = node;
  }

  /** @type {(variables: object, name: string | symbol) => unknown} */
  get(variables, name) {
    return name === "incoming" || name === "outgoing"
      ? this.node[name]
      : Reflect.get(variables, name);
  }
}

function passThroughOnException() {}

/** @param {{fetch: Function, routes?: unknown}} app */
function fetchListener(app) {
  const variables = { ...process.env };
  const isHono = Array.isArray(app.routes);

  /** @param {any} response */
  function check(response) {
    if (!(response instanceof NativeResponse)) throw new TypeError(NOT_A_RESPONSE);
    if (response.constructor === NativeResponse) return withoutUpstreamHeaders(response);
    // The adapter writes Content-Length into a plain object of headers, which Workers' code often
    // shares between answers. Reading `headers` makes it take a copy.
    if (!isHono) void response.headers;
    return response;
  }

  const listener = getRequestListener(
    (request, node) => {
      const env = new Proxy(variables, new Bindings(node));
      const answer = app.fetch(request, env, { waitUntil, passThroughOnException, props: {} });
      return typeof answer?.then === "function" ? answer.then(check) : check(answer);
    },
    { errorHandler },
  );
  // The adapter has replaced the global with a lighter class. Its version 1 cannot copy a response
  // that was made without options, as Hono does for HEAD.
  const value = class Response extends globalThis.Response {
    constructor(/** @type {any} */ body, init = {}) {
      super(body, init);
    }
  };
  Object.defineProperty(globalThis, "Response", { value });
  // `fetch` still gives the native class.
  Object.defineProperty(Response, Symbol.hasInstance, {
    value(/** @type {unknown} */ value) {
      const type = this === Response ? NativeResponse : this;
      return Function.prototype[Symbol.hasInstance].call(type, value);
    },
  });
  return listener;
}

/** @param {Response} response */
function withoutUpstreamHeaders(response) {
  if (response.url === "") return response;
  const headers = [...response.headers].filter(([name]) => !UPSTREAM_ONLY.test(name));
  return new NativeResponse(response.body, { status: response.status, headers });
}

/** @param {unknown} error */
function errorHandler(error) {
  if (error instanceof RequestError) return new Response(error.message, { status: 400 });
  console.error(error);
  return new Response("Internal server error", { status: 500 });
}

module.exports = { fetchListener };
