// Imports a function, whether it is an ES module or CommonJS.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { MessageChannel, receiveMessageOnPort } = require("node:worker_threads");

const importedModules = new MessageChannel();
/** @type {{file: string, trailer: string} | undefined} */
let named;
/** @type {string | undefined} */
let mainFile;
/** @type {Record<string, any>} */
let lastExports = {};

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

  const compile = commonJs.prototype._compile;
  /** @type {(source: string, file: string, ...rest: unknown[]) => unknown} */
  commonJs.prototype._compile = function (source, file, ...rest) {
    // A byte order mark in front of `#!` would be a syntax error.
    if (source.startsWith("\uFEFF#!")) source = source.slice(1);
    if (file === named?.file) source += named.trailer;
    if (file === mainFile) process.mainModule = Object.assign(this, { id: "." });
    return compile.call(this, source, file, ...rest);
  };
}

/**
 * Makes stack traces show `name` for a single file, which arrives under a name of the node's.
 * @param {string} file
 * @param {string} name
 */
function nameFile(file, name) {
  const trailer = `\n//# sourceURL=${path.join(path.dirname(file), name)}`;
  named = { file: fs.realpathSync(file), trailer };
  importedModules.port1.postMessage(named);
}

/**
 * Lets `file` find that it is the program, as after `node FILE`.
 * @param {string} file
 */
function makeMain(file) {
  mainFile = process.argv[1] = fs.realpathSync(file);
  process.mainModule = undefined;
}

/** @param {string} file */
async function importFile(file) {
  return (lastExports = await exportsOf(file));
}

/** A load imports nothing after the entry point's module. */
const entryExports = () => lastExports;

/**
 * @param {string} file
 * @returns {Promise<Record<string, any>>}
 */
async function exportsOf(file) {
  const source = fs.readFileSync(file, "latin1");
  // Source maps slow down every import and stack trace, so only compiled code gets them.
  if (source.includes("\n//# sourceMappingURL=")) process.setSourceMapsEnabled(true);
  if (!isSurelyCommonJs(file, source)) return import(pathToFileURL(file).href);
  // `import` also calls Module._load, but first asks the hooks' thread twice and scans the source.
  // `require` would give the file a `module.parent`.
  return { __proto__: null, default: /** @type {any} */ (Module)._load(file) };
}

/**
 * A single file arrives without an extension. The import hooks decide all unclear cases.
 * @param {string} file
 * @param {string} source
 */
function isSurelyCommonJs(file, source) {
  const extension = path.extname(file);
  if (extension) return extension === ".cjs";
  return !/\b(import|export)\b/.test(source);
}

/** @returns {string[]} the ES modules' files that were read since the last call, in order */
function takeImportedFiles() {
  const files = [];
  for (let next; (next = receiveMessageOnPort(importedModules.port1));) files.push(next.message);
  return files;
}

module.exports = { entryExports, importFile, makeMain, nameFile, prepareLoader, takeImportedFiles };
