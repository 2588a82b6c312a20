// Imports an app, and finds what to serve: an export, or the server that its code starts.
"use strict";

const path = require("node:path");
const { describeTopLevel, isFile, isFolder, wrappingFolder } = require("../archive.js");
const { EntryPointError, wrongFormat } = require("../entry-point-error.js");
const { appKind, exportNames, exportedAs, formatOfFunction } = require("../exports.js");
const { readText } = require("../file-format.js");
const { ListenTrap } = require("../listen-trap.js");
const { LoadError } = require("../load-error.js");
const { importFile, makeMain } = require("../loader.js");
const { stagedPath } = require("../staging.js");
const { App } = require("./app.js");
const { locate } = require("./entry-point.js");
const { watchRegistrations } = require("./functions-framework.js");
const { listenerOrServer, mainServer } = require("./node-http.js");
const { Startup } = require("./startup.js");

const USUAL_EXPORTS = ["default", "app", "server", "handler"];
// Longer than database clients usually try to connect, so that their own error is the one shown.
const LISTEN_SECONDS = 35;
// Code that also exports its app may listen only on a developer's machine.
const OPTIONAL_LISTEN_SECONDS = 2;
// Nothing binds it. Scripts expect the variable, and it tells their main server from others.
const DEFAULT_PORT = "8080";

/** @typedef {import("../exports.js").Exports} Exports */
/** @typedef {import("../protocol.js").Host} Host */
/** @typedef {import("./entry-point.js").Entry} Entry */
/** @typedef {{value: any}} Found a box, since `await` would take a Fastify app for a promise */

/**
 * @param {import("../load-request.js").LoadRequest} order with the format of an app
 * @param {Host} host
 */
async function loadApp(order, host) {
  const { codePath, entryPoint, handler } = order;
  const entry = await locate(order);
  if (!entry) {
    throw new EntryPointError(codePath, entryPoint, [
      entryPoint ? "it names no script" : "no usual script, such as server.js, was found",
      describeTopLevel(codePath),
      "Write FILE or FILE:EXPORT, such as 'src/index.js'",
    ]);
  }
  // For a single file, a bare name may be an export or just the file's.
  const preferred = isFile(codePath) ? entryPoint.trim() : "";
  enterPackage(codePath);
  const startup = new Startup(host, entry.file);
  try {
    if (handler === "lambda") return await loadLambda(entry, preferred, startup, host);
    if (handler === "workflow") return await loadWorkflow(entry, preferred, startup, host);
    return await loadHttpApp(entry, preferred, handler, startup, host);
  } finally {
    startup.end();
  }
}

/** @type {(entry: Entry, preferred: string, startup: Startup, host: Host) => Promise<App>} */
async function loadLambda(entry, preferred, startup, host) {
  const { lambdaListener, setLambdaVariables } = require("./lambda.js");
  setLambdaVariables(entry);
  const exported = await startup.follow(importFile(entry.file));
  const { value } = findExport(exported, entry.exportName, [preferred, "handler"]) ?? {};
  if (!value) throw nothingToServe(entry, exported, "Export one as 'handler'");
  const kind = appKind(value);
  if (kind) {
    const cause = "this is an app, not a Lambda handler. Use --handler";
    throw new LoadError(entry.file, `${cause} ${kind === "fetch" ? "fetch" : "node-http"}`);
  }
  const format = formatOfFunction(value) ?? "lambda";
  if (format !== "lambda") throw wrongFormat(entry.file, format);
  return new App(host, lambdaListener(value));
}

/** @type {(entry: Entry, preferred: string, startup: Startup, host: Host) => Promise<App>} */
async function loadWorkflow(entry, preferred, startup, host) {
  const { workflowListener } = require("./workflow.js");
  const exported = await startup.follow(importFile(entry.file));
  const { value } = findExport(exported, entry.exportName, [preferred, "default", "main"]) ?? {};
  if (!value) throw nothingToServe(entry, exported, "Export the workflow's function as default");
  if (appKind(value) || value.length > 1) {
    const cause = "a workflow is a function of one input, or of none. For this code, leave out";
    throw new LoadError(entry.file, `${cause} --workflow`);
  }
  return new App(host, workflowListener(value));
}

/**
 * Serves both `fetch` and `node-http`, since the value often says better which it is.
 * @param {Entry} entry
 * @param {string} preferred
 * @param {string} handler
 * @param {Startup} startup
 * @param {Host} host
 */
async function loadHttpApp(entry, preferred, handler, startup, host) {
  const { file, exportName } = entry;
  process.env.PORT ??= DEFAULT_PORT;
  // It supplies globals that Node.js 18 lacks.
  if (handler === "fetch") require("./fetch.js");
  makeMain(file);
  const trap = new ListenTrap();
  trap.catchesAnyAddress = true;
  const registeredServer = watchRegistrations(file);
  const exported = await startup.follow(importFile(file));

  const target = process.env.FUNCTION_TARGET ?? "";
  const registered = registeredServer(exportName || target, preferred);
  const found = registered
    ? { value: registered }
    : findExport(exported, exportName, [preferred, target]);
  if (!found && exportName) throw nothingToServe(entry, exported, "");
  if (!found || /\b(listen|serve)\(/.test(readText(file))) {
    const isOptional = found && (appKind(found.value) || formatOfFunction(found.value));
    await startup.waitForServer(trap, isOptional ? OPTIONAL_LISTEN_SECONDS : LISTEN_SECONDS);
  }
  const app = await startup.follow(serve(entry, found, handler, trap, host));
  if (app) return app;
  const advice =
    "Export an app, an object with fetch or a function (req, res), or call listen() on an HTTP" +
    ` server within ${LISTEN_SECONDS} s. For any other server, use --run`;
  throw nothingToServe(entry, exported, advice);
}

/**
 * For code that was imported as Fission's form.
 * @param {string} codePath
 * @param {Entry} entry
 * @param {Exports} exported
 * @param {ListenTrap} trap
 * @param {Host} host
 * @returns {Promise<App | undefined>} nothing unless the code can only be an app
 */
async function detectApp(codePath, { file, exportName }, exported, trap, host) {
  // Fission reads `app.js` as the export `js`.
  const entry = { file, exportName: /^(default|[cm]?js)$/.test(exportName) ? "" : exportName };
  const found = findExport(exported, entry.exportName, [], appKind);
  if (!found && (entry.exportName || trap.caught.length === 0)) return undefined;
  enterPackage(codePath);
  return serve(entry, found, "", trap, host);
}

/**
 * @param {Entry} entry
 * @param {Found | undefined} found
 * @param {string} handler
 * @param {ListenTrap} trap
 * @param {Host} host
 */
async function serve({ file, exportName }, found, handler, trap, host) {
  trap.catchesAnyAddress = false;
  // The server knows more than the app in it, such as its WebSockets.
  const started = () => mainServer(trap, exportName ? found?.value : undefined);
  const target = started() ?? (found && (await listenerOrServer(found, handler, file)));
  if (!target) return undefined;
  const app = new App(host, target);
  trap.onListening = () => app.serve(started() ?? target);
  const servedPort = trap.caught.find(({ server }) => server === target)?.port;
  for (const { port } of trap.caught.filter(({ port }) => port !== servedPort)) {
    console.error(`the server on port ${port} gets no calls. An app's main one listens on $PORT`);
  }
  return app;
}

/**
 * Gives the process the working folder and the PATH that `npm start` would.
 * @param {string} codePath
 */
function enterPackage(codePath) {
  const root = stagedPath() ?? codePath;
  const inner = isFolder(root) && wrappingFolder(root);
  const project = inner && isFile(path.join(inner, "package.json")) ? inner : root;
  const folder = isFolder(project) ? project : path.dirname(project);
  if (process.env.PWD === folder && process.cwd() === folder) return;
  process.chdir(folder);
  const commands = path.join(folder, "node_modules/.bin");
  process.env.PATH = [commands, process.env.PATH].filter(Boolean).join(path.delimiter);
  process.env.PWD = folder;
}

/**
 * @param {Exports} exported
 * @param {string} exportName the only name to try, unless it is empty
 * @param {string[]} preferred names to try before the usual ones, and before a lone export
 * @param {(value: any) => unknown} fits
 * @returns {Found | undefined}
 */
function findExport(exported, exportName, preferred, fits = isServable) {
  /** @param {string} name */
  const valueOf = (name) => exportedAs(exported, name).findLast(fits);
  function onlyExport() {
    if (appKind(exported)) return exported;
    const values = new Set(exportNames(exported).map(valueOf).filter(Boolean));
    if (values.size > 1) values.delete(valueOf("alarm"));
    return values.size === 1 ? [...values][0] : undefined;
  }
  const value = exportName
    ? valueOf(exportName)
    : ([...preferred, ...USUAL_EXPORTS].map(valueOf).find(Boolean) ?? onlyExport());
  return value && { value };
}

/** @param {unknown} value */
const isServable = (value) => typeof value === "function" || appKind(value);

/** @type {(entry: Entry, exported: Exports, advice: string) => LoadError} */
function nothingToServe({ file, exportName }, exported, advice) {
  const names = exportNames(exported).filter((name) => exportedAs(exported, name).some(isServable));
  const cause = exportName ? `nothing to serve is exported as '${exportName}'` : "nothing to serve";
  const choice = names.length > 0 && `Add one of ${names.map((name) => `:${name}`).join(", ")}`;
  const sentences = [cause, choice && `${choice} to the entry point`, advice];
  return new LoadError(file, sentences.filter(Boolean).join(". "));
}

module.exports = { detectApp, enterPackage, loadApp, locate };
