// Imports a function, whether it is an ES module or CommonJS.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { MessageChannel, receiveMessageOnPort } = require("node:worker_threads");
const { missingExport, missingFile } = require("./entry-point-error.js");
const { findCandidates } = require("./entry-point.js");

const importedModules = new MessageChannel();

/** Extends Node's two module systems, once, before any function is loaded. */
function prepareLoader() {
  const { port2: imports } = importedModules;
  Module.register(pathToFileURL(path.join(__dirname, "import-hooks.mjs")), {
    data: { imports },
    transferList: [imports],
  });

  // CommonJS has no public hooks.
  const commonJs = /** @type {any} */ (Module);
  process.env.NODE_PATH = [process.env.NODE_PATH, path.join(__dirname, "node_modules")]
    .filter(Boolean)
    .join(path.delimiter);
  commonJs._initPaths();

  // A byte order mark in front of `#!` would be a syntax error.
  const compile = commonJs.prototype._compile;
  commonJs.prototype._compile = function (/** @type {[string, ...unknown[]]} */ ...parameters) {
    const [source, ...rest] = parameters;
    return compile.call(this, source.startsWith("\uFEFF#!") ? source.slice(1) : source, ...rest);
  };
}

/**
 * @param {string} codePath
 * @param {string} entryPoint
 * @returns {Promise<Function>}
 */
async function loadFunction(codePath, entryPoint) {
  let failure;
  for (const candidate of findCandidates(codePath, entryPoint.trim())) {
    const exported = await importFile(candidate.file);
    const found = exportedFunction(exported, candidate.exportName);
    if (found) return found;
    failure = () => missingExport(codePath, entryPoint, candidate, functionNames(exported));
  }
  throw failure ? failure() : missingFile(codePath, entryPoint);
}

/**
 * @param {string} file
 * @returns {Promise<Record<string, any>>}
 */
async function importFile(file) {
  if (!isSurelyCommonJs(file)) return import(pathToFileURL(file).href);
  // This is where `import` ends up, after asking the hooks' thread twice and scanning the source.
  // `require` would give the file a `module.parent`.
  return { __proto__: null, default: /** @type {any} */ (Module)._load(file) };
}

/**
 * A single file arrives without an extension. The hooks decide every case that is less plain.
 * @param {string} file
 */
function isSurelyCommonJs(file) {
  const extension = path.extname(file);
  if (extension) return extension === ".cjs";
  return !/\b(import|export)\b/.test(fs.readFileSync(file, "utf8"));
}

/**
 * CommonJS's exports arrive as `default`, and a compiled ES module's own default is inside that.
 * @param {Record<string, any>} exported
 * @param {string} name
 * @returns {Function | undefined}
 */
function exportedFunction(exported, name) {
  return [exported[name], exported.default?.[name]].find((x) => typeof x === "function");
}

/** @param {Record<string, any>} exported */
function functionNames(exported) {
  const names = ["default", ...Object.keys(exported), ...Object.keys(exported.default ?? {})];
  return names.filter((name) => exportedFunction(exported, name));
}

/** @returns {string[]} the ES modules' files that were read since the last call, in order */
function takeImportedFiles() {
  const files = [];
  for (let next; (next = receiveMessageOnPort(importedModules.port1));) files.push(next.message);
  return files;
}

module.exports = { loadFunction, prepareLoader, takeImportedFiles };
