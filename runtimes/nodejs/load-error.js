// Describes a failed load as `path:line: cause`.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { isFile } = require("./archive.js");
const { explainFormat, readText } = require("./file-format.js");
const { takeImportedFiles } = require("./loader.js");

/** @typedef {{file: string, line: string}} Place */

// A syntax error's heading, or a stack frame: a path or file URL, a line and perhaps a column.
const PLACE = /(?:^|\(|at (?:async )?)((?:file:\/\/)?\/.*?):(\d+)(?::\d+\)?)?$/gm;

/** A failure whose place is known. */
class LoadError extends Error {
  /**
   * @param {string} place a file or folder, perhaps with `:line`
   * @param {string} cause
   */
  constructor(place, cause) {
    super(`${place}: ${cause}`);
  }
}

/**
 * @param {unknown} error
 * @param {import("./load-request.js").LoadRequest} order
 * @param {string} loaded the code's staged copy, if it has one
 */
function describeLoadError(error, order, loaded = order.codePath) {
  const { codePath } = order;
  const name = singleFileName(order);
  const description = error instanceof LoadError ? error.message : describe(error, loaded, name);
  // A single file's copy is alone in its folder, apart from the script that it was compiled to.
  const isCopiedFile = name && loaded !== codePath && description.startsWith(path.dirname(loaded));
  if (isCopiedFile) return name + description.slice(description.indexOf(":"));
  if (!description.startsWith(loaded)) return description;
  return (name || codePath) + description.slice(loaded.length);
}

/**
 * @param {Error} error one that a call threw
 * @param {import("./load-request.js").LoadRequest} order
 * @param {string} loaded the code's staged copy, if it has one
 * @returns {string} `file:line` as the code's author would write it, or nothing
 */
function placeOfError(error, order, loaded = order.codePath) {
  const name = singleFileName(order);
  const place = findOwnFrame(error, loaded, name);
  if (!place) return "";
  return `${name || path.relative(loaded, place.file) || path.basename(loaded)}:${place.line}`;
}

/** @param {import("./load-request.js").LoadRequest} order */
function singleFileName({ codePath, fileName }) {
  return fileName && isFile(codePath) ? fileName : "";
}

/**
 * @param {unknown} error
 * @param {string} codePath
 * @param {string} name a single file's name in stack traces
 */
function describe(error, codePath, name) {
  const place = fs.existsSync(codePath) ? findPlace(error, codePath, name) : undefined;
  const cause = String(error).split("\n")[0];
  // Node names a JSON file that it cannot parse in the message, not in the stack.
  for (const file of [place?.file ?? codePath, ...(cause.match(/\/\S+\.json\b/g) ?? [])]) {
    const explanation = explainFormat(file);
    if (explanation) return `${file}: ${explanation}`;
  }
  return `${place ? `${place.file}:${place.line}` : codePath}: ${cause}`;
}

/**
 * @param {unknown} error
 * @param {string} codePath
 * @param {string} name
 * @returns {Place | undefined} the innermost line of the function's own code that is to blame
 */
function findPlace(error, codePath, name) {
  if (!(error instanceof Error)) return undefined;
  const place = findOwnFrame(error, codePath, name);
  if (place || !(error instanceof SyntaxError)) return place;
  for (const imported of takeImportedFiles().reverse()) {
    const file = ownPath(imported, codePath);
    const line = file && findSyntaxError(imported);
    if (file && line) return { file, line };
  }
  return undefined;
}

/** @type {(error: Error, codePath: string, name: string) => Place | undefined} */
function findOwnFrame(error, codePath, name) {
  const named = name && path.join(path.dirname(codePath), name);
  const places = [...(error.stack ?? "").matchAll(PLACE)].flatMap(([, location, line]) => {
    const reported = location.startsWith("file:") ? fileURLToPath(location) : location;
    const file = reported === named ? codePath : ownPath(reported, codePath);
    return file ? [{ file, line }] : [];
  });
  // A framework throws from its own files when the user's code calls it wrongly.
  return places.find(({ file }) => !file.includes("/node_modules/")) ?? places[0];
}

/**
 * @param {string} file as Node reports it, with its links resolved
 * @param {string} codePath
 * @returns {string} its path by way of `codePath`, or nothing if it is outside
 */
function ownPath(file, codePath) {
  const root = fs.realpathSync(codePath);
  return file === root || file.startsWith(`${root}/`) ? codePath + file.slice(root.length) : "";
}

/**
 * An ES module's syntax error carries no position. Node prints one only as it exits.
 * @param {string} file
 * @returns {string | undefined} the line's number
 */
function findSyntaxError(file) {
  const { spawnSync } = require("node:child_process");
  const { stderr } = spawnSync(process.execPath, ["--check", "--input-type=module"], {
    input: readText(file),
    encoding: "utf8",
  });
  return /^\[stdin\]:(\d+)$/m.exec(stderr)?.[1];
}

module.exports = { LoadError, describeLoadError, placeOfError };
