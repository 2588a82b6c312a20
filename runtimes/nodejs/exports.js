// Looks at what a module exports, and tells which handler format a value is written for.
"use strict";

const { Server } = require("node:http");

/** @typedef {Record<string, any>} Exports a module's namespace */
/** @typedef {"fission" | "fetch" | "node-http" | "lambda"} Format */

const PARAMETERS = /^(?:async\s+)?(?:([\w$]+)\s*=>|[^(]*\(([^)]*)\))/;

/**
 * CommonJS's exports arrive as `default`, and a compiled ES module's own default is inside that.
 * @param {Exports} exported
 * @param {string} name
 * @returns {any[]} the values that `name` may mean
 */
function exportedAs(exported, name) {
  return [exported[name], exported.default?.[name]];
}

/**
 * @param {Exports} exported
 * @param {string} name
 * @returns {Function | undefined}
 */
function exportedFunction(exported, name) {
  return exportedAs(exported, name).find((value) => typeof value === "function");
}

/** @param {Exports} exported */
function exportNames(exported) {
  const inner = Object.keys(exported.default ?? {});
  return [...new Set(["default", ...Object.keys(exported), ...inner])];
}

/** @param {Exports} exported */
function functionNames(exported) {
  return exportNames(exported).filter((name) => exportedFunction(exported, name));
}

/**
 * @param {any} value
 * @returns {"express" | "koa" | "fastify" | "server" | "fetch" | undefined} the kind of app that it
 *   is. Connect's apps count as Express's
 */
function appKind(value) {
  /** @param {string[]} names */
  const has = (...names) => names.every((name) => typeof value?.[name] === "function");
  if (typeof value === "function") return has("handle", "use", "listen") ? "express" : undefined;
  if (value instanceof Server) return "server";
  if (has("callback", "use", "listen")) return "koa";
  if (has("ready", "routing", "listen")) return "fastify";
  return has("fetch") ? "fetch" : undefined;
}

/**
 * Goes by the parameters' customary names.
 * @param {Function} handler
 * @returns {Format | undefined} nothing if they leave doubt
 */
function formatOfFunction(handler) {
  const source = Function.prototype.toString.call(handler);
  const [, bare, list = bare ?? ""] = PARAMETERS.exec(source) ?? [];
  const [first, second = ""] = list.split(",").map((name) => name.trim().replace(/^_+/, ""));
  /** @param {string} sign */
  const followsSecond = (sign) => source.includes(second + sign);

  if (/^(context|ctx)$/.test(first) && /^(callback|cb|done|)$/.test(second)) return "fission";
  // Fission's second parameter is a function, whatever its name.
  if (!/^\w+$/.test(second) || followsSecond("(")) return undefined;
  if (/^(event|evt|e)$/.test(first) && /^(context|ctx)$/.test(second)) return "lambda";
  if (!/^(req|request|)$/.test(first)) return undefined;
  if (/^(res|resp|response)$/.test(second) && followsSecond(".")) return "node-http";
  return second === "env" ? "fetch" : undefined;
}

module.exports = {
  appKind,
  exportNames,
  exportedAs,
  exportedFunction,
  formatOfFunction,
  functionNames,
};
