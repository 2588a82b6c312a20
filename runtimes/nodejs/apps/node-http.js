// Turns an app's export, or the servers that it started, into what takes Node's requests.
"use strict";

const { wrongFormat } = require("../entry-point-error.js");
const { appKind, formatOfFunction } = require("../exports.js");
const { LoadError } = require("../load-error.js");

/** @typedef {import("node:http").Server} Server */

/**
 * @param {import("../listen-trap.js").ListenTrap} trap
 * @param {unknown} [named] the export that the entry point asks for
 * @returns {Server | undefined} the one on $PORT, or else the first
 */
function mainServer(trap, named) {
  // A server that would not keep the process alive is a library's, such as one for metrics.
  const caught = trap.caught.filter(({ server }) => !Reflect.get(server, "_unref"));
  const onPort = caught.find(({ port }) => port === Number(process.env.PORT));
  if (onPort || !named) return (onPort ?? caught[0])?.server;
  return caught.find(({ server }) => server.listeners("request").some((x) => x === named))?.server;
}

/**
 * @param {{value: any}} found an app or a function
 * @param {string} handler the format of a function that could have either
 * @param {string} file
 * @returns {Promise<import("./app.js").Listener | Server>}
 */
async function listenerOrServer({ value }, handler, file) {
  switch (appKind(value)) {
    case "express":
    case "server":
      return value;
    case "koa":
      return value.callback();
    case "fastify":
      await value.ready();
      return value.server;
    case "fetch":
      return require("./fetch.js").fetchListener(value);
  }
  const source = Function.prototype.toString.call(value);
  const isKoaCallback = value.name === "handleRequest" && source.includes("createContext(");
  if (isKoaCallback) return value;
  if (/^[^(]*\(\s*fastify\b/.test(source)) {
    throw new LoadError(file, "this is a Fastify plugin. Start it with --run 'fastify start FILE'");
  }

  const takesOneAtMost = value.length < 2 && !/\.\.\.|\barguments\b|\[native code\]/.test(source);
  const makesResponse = takesOneAtMost && /\bResponse\b/.test(source);
  const format = formatOfFunction(value) ?? (makesResponse ? "fetch" : handler);
  if (format === "fission" || format === "lambda") throw wrongFormat(file, format);
  if (format === "fetch") return require("./fetch.js").fetchListener({ fetch: value });
  if (takesOneAtMost) {
    const advice = "For one that returns its answer, use --handler fission, fetch or lambda";
    throw new LoadError(file, `the function does not take (req, res). ${advice}`);
  }
  return require("./http-function.js").httpFunctionListener(value);
}

module.exports = { listenerOrServer, mainServer };
