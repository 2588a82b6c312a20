// Carries out a load call. Whatever only apps need is imported once the code proves to be one.
"use strict";

const path = require("node:path");
const { watchFastify } = require("./apps/framework-errors.js");
const { isFile, isFolder, wrappingFolder } = require("./archive.js");
const { missingExport, missingFile, wrongFormat } = require("./entry-point-error.js");
const { findCandidates } = require("./entry-point.js");
const { appKind, exportedFunction, formatOfFunction, functionNames } = require("./exports.js");
const { readText } = require("./file-format.js");
const { ListenTrap } = require("./listen-trap.js");
const { LoadError } = require("./load-error.js");
const { importFile, nameFile } = require("./loader.js");
const { isTypeScript, needsStaging, stage } = require("./staging.js");

const FORMATS = ["fission", "fetch", "node-http", "lambda", "workflow"];
const LOOKS_LIKE_APP = /^(module\.exports\s*=|export default)\s*app\s*;?\s*$|^app\.listen\(/m;

const apps = () => require("./apps/load-app.js");

/** @typedef {import("./load-request.js").LoadRequest} LoadRequest */
/** @typedef {import("./protocol.js").Host} Host */
/** @typedef {import("./apps/app.js").App} App */

/**
 * @param {LoadRequest} order
 * @param {Host} host
 * @returns {Promise<Function | App>} a function in Fission's form, or an app
 */
async function load(order, host) {
  const { codePath, fileName } = order;
  const handler = order.handler || "fission";
  if (!FORMATS.includes(handler)) {
    const cause = `Node.js has no handler format '${handler}'. It has ${FORMATS.join(", ")}`;
    throw new LoadError(codePath, cause);
  }
  if (needsStaging(order)) order = { ...order, codePath: await stage(order) };
  if (fileName && !isTypeScript(fileName) && isFile(codePath)) nameFile(order.codePath, fileName);
  watchFastify();
  if (handler === "fission") return loadWithoutFormat(order, host);
  return apps().loadApp(order, host);
}

/**
 * Fission's form, unless the code can only be an app.
 * @param {LoadRequest} order
 * @param {Host} host
 */
async function loadWithoutFormat(order, host) {
  const { codePath, entryPoint } = order;
  if (isFolder(codePath)) appendCommands(codePath);
  const trap = new ListenTrap();
  const workingFolder = process.cwd();
  let enteredPackage = false;
  /**
   * Only the import shows whether this is an app, but an app resolves paths during it.
   * @param {string} file
   */
  function importCandidate(file) {
    enteredPackage ||= isFolder(codePath) && LOOKS_LIKE_APP.test(readText(file));
    if (enteredPackage) apps().enterPackage(codePath);
    return importFile(file);
  }
  /** @type {(file: string, found: Function) => Function} */
  function accept(file, found) {
    const format = formatOfFunction(found);
    if (format && format !== "fission") throw wrongFormat(file, format);
    trap.release();
    if (enteredPackage) process.chdir((process.env.PWD = workingFolder));
    return found;
  }

  let failure;
  for (const candidate of findCandidates(codePath, entryPoint.trim())) {
    const exported = await importCandidate(candidate.file);
    const found = exportedFunction(exported, candidate.exportName);
    if (found && !appKind(found)) return accept(candidate.file, found);
    const app = await apps().detectApp(codePath, candidate, exported, trap, host);
    if (app) return app;
    const handler = exportedFunction(exported, "handler");
    failure = () =>
      handler && formatOfFunction(handler) === "lambda"
        ? wrongFormat(candidate.file, "lambda")
        : missingExport(codePath, entryPoint, candidate, functionNames(exported));
  }

  // Fission's entry points can name neither TypeScript nor an export after a colon.
  const entry = await apps().locate(order);
  if (entry) {
    const exported = await importCandidate(entry.file);
    const app = await apps().detectApp(codePath, entry, exported, trap, host);
    if (app) return app;
    const found = entry.isCompiled && exportedFunction(exported, entry.exportName || "default");
    if (found) return accept(entry.file, found);
  }
  throw failure ? failure() : missingFile(codePath, entryPoint);
}

/**
 * Puts the package's commands on PATH. They come last, so that no other command changes its meaning.
 * @param {string} root
 */
function appendCommands(root) {
  const commands = [root, wrappingFolder(root) ?? root]
    .map((folder) => path.join(folder, "node_modules/.bin"))
    .find(isFolder);
  if (commands)
    process.env.PATH = [process.env.PATH, commands].filter(Boolean).join(path.delimiter);
}

module.exports = { load };
