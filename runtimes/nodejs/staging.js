// Copies code to a folder in $TMPDIR, when it needs files beside it that its own read-only folder
// lacks: those in $TROUPE_DEPENDENCIES, or its TypeScript compiled. Real files, unlike import hooks,
// also serve child processes and worker threads.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { isFile, isFolder } = require("./archive.js");
const { LoadError } = require("./load-error.js");

const { TROUPE_DEPENDENCIES: DEPENDENCIES, TMPDIR = "/tmp" } = process.env;

/** @typedef {import("./load-request.js").LoadRequest} LoadRequest */

/** @type {string | undefined} */
let staged;
/** @type {ReturnType<typeof import("./typescript.js").compileProject> | undefined} */
let compiled;

/** @returns {string | undefined} the copy of the load call's file or folder, if there is one */
const stagedPath = () => staged;

/** @param {string} file */
const isTypeScript = (file) => /\.([cm]?ts|tsx)$/.test(file);

/** @param {LoadRequest} order */
function needsStaging({ codePath, fileName }) {
  // The warm-up's samples need nothing.
  if (codePath.startsWith(path.join(__dirname, "samples"))) return false;
  if (isFile(codePath)) return Boolean(DEPENDENCIES) || isTypeScript(fileName);
  return Boolean(DEPENDENCIES) && isFolder(codePath);
}

/**
 * @param {LoadRequest} order
 * @returns {Promise<string>} the path to load in place of the order's
 */
async function stage({ codePath, fileName }) {
  const folder = makeFolder();
  const isSingle = isFile(codePath);
  const name = isTypeScript(fileName) ? fileName : path.basename(codePath);
  staged = isSingle ? path.join(folder, name) : folder;
  if (isSingle) fs.copyFileSync(codePath, staged);
  else overlay(codePath, folder, true);
  if (DEPENDENCIES) overlay(DEPENDENCIES, folder, false);
  if (isSingle) return isTypeScript(name) ? compile(folder, staged) : staged;
  // The scripts that the build put beside their sources are out of date.
  if (hasCompiledTypeScript(folder)) await compileAll(folder);
  return staged;
}

/** @param {string} folder a build's result */
function hasCompiledTypeScript(folder) {
  const record = path.join(folder, require("./typescript.js").RECORD);
  const pairs = isFile(record) ? Object.entries(JSON.parse(fs.readFileSync(record, "utf8"))) : [];
  return pairs.some(([source, output]) => path.dirname(source) === path.dirname(output));
}

const makeFolder = () => fs.realpathSync(fs.mkdtempSync(path.join(TMPDIR, "code-")));

/**
 * Adds to `target` whatever of `source` it lacks.
 * @param {string} source
 * @param {string} target
 * @param {boolean} copies Node resolves a linked script's imports from where it really is, which is
 *   right for packages only
 */
function overlay(source, target, copies) {
  for (const entry of fs.readdirSync(source, { withFileTypes: true })) {
    const [from, to] = [path.join(source, entry.name), path.join(target, entry.name)];
    const existing = fs.lstatSync(to, { throwIfNoEntry: false });
    if (existing) {
      if (existing.isDirectory() && entry.isDirectory()) overlay(from, to, copies);
    } else if (entry.isSymbolicLink()) {
      // A workspace's link has to lead to the copy of its files.
      fs.symlinkSync(fs.readlinkSync(from), to);
    } else if (entry.isDirectory() && (copies || /^(node_modules$|\.bin$|@)/.test(entry.name))) {
      fs.mkdirSync(to);
      overlay(from, to, copies && entry.name !== "node_modules");
    } else if (copies) {
      fs.copyFileSync(from, to);
    } else {
      fs.symlinkSync(from, to);
    }
  }
}

/**
 * @param {string} folder the staged one
 * @returns {Promise<Record<string, string>>} each TypeScript file's script
 */
async function compileAll(folder) {
  const { outputs, errors } = await (compiled ??=
    require("./typescript.js").compileProject(folder));
  if (errors.length > 0) throw new LoadError(path.join(folder, errors[0].place), errors[0].cause);
  return outputs;
}

/**
 * @param {string} folder the staged one
 * @param {string} file
 * @returns {Promise<string>} the script that `file` becomes
 */
async function compile(folder, file) {
  const output = (await compileAll(folder))[path.relative(folder, file)];
  if (!output) throw new LoadError(file, "this file holds no TypeScript that can run");
  return path.join(folder, output);
}

module.exports = { compile, isTypeScript, makeFolder, needsStaging, stage, stagedPath };
