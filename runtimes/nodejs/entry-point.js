// Finds the file and the export that an entry point names.
"use strict";

const path = require("node:path");
const { visibleNames, isFile, isFolder, wrappingFolder } = require("./archive.js");
const { readText } = require("./file-format.js");

const EXTENSIONS =
  process.env.LOAD_ESM === "false" ? [".js", ".cjs", ".mjs"] : [".js", ".mjs", ".cjs"];
const USUAL_MAIN_FILES = ["index.js", "index.mjs", "index.cjs", "main.js"];

/** @typedef {{file: string, exportName: string}} Candidate */

/**
 * @param {string} codePath a file or a folder
 * @param {string} entryPoint `file.export`, `file`, or empty
 * @returns {Candidate[]} in the order to try them; what Fission would take comes first
 */
function findCandidates(codePath, entryPoint) {
  if (isFolder(codePath)) {
    const atTop = findInFolder(codePath, entryPoint);
    const inner = atTop.length === 0 && wrappingFolder(codePath);
    return inner ? findInFolder(inner, entryPoint) : atTop;
  }
  const [file] = withExtension(codePath);
  if (!file) throw new Error("no such file");
  const [name, exportName] = entryPoint.split(".");
  const names = exportName ? [exportName] : ["default", name].filter(Boolean);
  return names.map((exportName) => ({ file, exportName }));
}

/**
 * @param {string} folder
 * @param {string} entryPoint
 * @returns {Candidate[]}
 */
function findInFolder(folder, entryPoint) {
  const [name, exportName] = entryPoint.split(".");
  const files = name ? withExtension(path.join(folder, name)) : discover(folder);
  if (files.length > 0) return files.map((file) => ({ file, exportName: exportName || "default" }));
  if (!name) return [];

  // The file's own name may have dots, as in `app.handler.js`.
  const whole = path.join(folder, entryPoint);
  const suffix = path.extname(whole);
  const stem = whole.slice(0, whole.length - suffix.length);
  return [
    ...withExtension(whole).map((file) => ({ file, exportName: "default" })),
    ...withExtension(stem).map((file) => ({ file, exportName: suffix.slice(1) })),
  ];
}

/**
 * @param {string} base
 * @returns {string[]} one file, or none
 */
function withExtension(base) {
  return [...EXTENSIONS, ""]
    .map((extension) => base + extension)
    .filter(isFile)
    .slice(0, 1);
}

/** @param {string} file */
const isScript = (file) => EXTENSIONS.includes(path.extname(file));

/**
 * @param {string} folder
 * @returns {string[]}
 */
function discover(folder) {
  /** @param {string} name */
  const locate = (name) => path.join(folder, name);
  const main = declaredMain(folder);
  const scripts = visibleNames(folder).filter((name) => isScript(name) && isFile(locate(name)));
  const script = [main, ...USUAL_MAIN_FILES].find((name) => scripts.includes(name)) ?? scripts[0];
  const topLevel = script ? [locate(script)] : withExtension(locate("index"));

  const [declared] = main ? [main, `${main}/index`].map(locate).flatMap(withExtension) : [];
  if (!declared || declared === topLevel[0]) return topLevel;
  // Fission ignores a `main` in a subfolder, so a function at the top level has to keep winning.
  return [...topLevel.filter(mayBeFunction), declared];
}

/**
 * Rules out tools' settings and build scripts, which an import would run.
 * @param {string} file
 */
function mayBeFunction(file) {
  const isForTool = /\.conf(ig)?\.|^(gulp|grunt)file\./i.test(path.basename(file));
  return !isForTool && /\bexports?\b/.test(readText(file));
}

/**
 * @param {string} folder
 * @returns {string} empty if package.json is missing, broken or names none
 */
function declaredMain(folder) {
  try {
    return path.normalize(JSON.parse(readText(path.join(folder, "package.json"))).main);
  } catch {
    return "";
  }
}

module.exports = { findCandidates, isScript };
