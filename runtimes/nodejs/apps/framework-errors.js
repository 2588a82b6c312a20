// Sees the errors that frameworks catch and answer by themselves. Each hook passes the error
// on unchanged.
"use strict";

const { channel } = require("node:diagnostics_channel");
const { noteError } = require("../causes.js");

// Fastify takes hooks only before it starts, which the app's import may do.
const fastifyCreations = channel("fastify.initialization");

/** Call this before the import of code that may be an app. */
function watchFastify() {
  // The warm-up loads several times.
  fastifyCreations.unsubscribe(addErrorHook);
  fastifyCreations.subscribe(addErrorHook);
}

/** @param {any} creation */
function addErrorHook({ fastify }) {
  /** @type {(request: unknown, reply: {raw: object}, error: unknown, done: Function) => void} */
  const onError = (_, reply, error, done) => {
    noteError(reply.raw, error);
    done();
  };
  fastify.addHook("onError", onError);
}

/** @param {import("node:http").Server} server the app's, after its import */
function watchErrors(server) {
  for (const listener of server.listeners("request")) watchExpress(listener);
  for (const [file, module] of Object.entries(require.cache)) {
    if (file.endsWith("/koa/lib/context.js")) watchKoa(module?.exports);
  }
}

/** @type {WeakSet<object>} */
const watched = new WeakSet();

/** @type {(owner: any, method: string, responseOf: (self: any, rest: any[]) => object) => void} */
function watchMethod(owner, method, responseOf) {
  const original = owner?.[method];
  if (typeof original !== "function" || watched.has(owner)) return;
  watched.add(owner);
  /** @type {(this: unknown, error: unknown, ...rest: unknown[]) => unknown} */
  owner[method] = function (error, ...rest) {
    if (error) noteError(responseOf(this, rest), error);
    return original.call(this, error, ...rest);
  };
}

/** @param {any} app */
function watchExpress(app) {
  if (typeof app.handle !== "function" || typeof app.set !== "function") return;
  // Version 4 has no router before the first route, and throws at a look at `router`.
  const router = app.lazyrouter ? app._router : app.router;
  if (!router?.stack?.length) return;
  // An error is offered to each later layer, so the last route needs one behind it.
  /** @type {(error: unknown, request: unknown, response: unknown, next: Function) => void} */
  const passOn = (error, _request, _response, next) => next(error);
  app.use(passOn);
  const layer = Object.getPrototypeOf(router.stack[0]);
  watchMethod(layer, app.lazyrouter ? "handle_error" : "handleError", (_, rest) => rest[1]);
}

/** @param {unknown} context the prototype of every call's */
function watchKoa(context) {
  watchMethod(context, "onerror", (self) => self.res);
}

module.exports = { watchErrors, watchFastify };
