// Finds the file and the export that an app's entry point names.
"use strict";

const path = require("node:path");
const { isFile, isFolder, visibleNames, wrappingFolder } = require("../archive.js");
const { readText } = require("../file-format.js");
const { compile, isTypeScript, stage, stagedPath } = require("../staging.js");
const { RECORD } = require("../typescript.js");

const EXTENSIONS = [".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx"];
const USUAL_NAMES = ["server", "index", "app", "main", "worker", "handler", "lambda"];

/** @typedef {{file: string, exportName: string}} Entry an empty name leaves the export open */

/**
 * @param {import("../load-request.js").LoadRequest} order
 * @returns {Promise<(Entry & {isCompiled: boolean}) | undefined>} a script, never TypeScript
 */
async function locate(order) {
  const { codePath } = order;
  const entry = findEntry(codePath, order.entryPoint.trim());
  if (!entry || !isTypeScript(entry.file)) return entry && { ...entry, isCompiled: false };
  const source = path.relative(codePath, entry.file);
  // Staged code is newer than any build.
  const built = stagedPath() ? undefined : readJson(path.join(codePath, RECORD))[source];
  if (built) return { ...entry, file: path.join(codePath, built), isCompiled: true };
  const folder = stagedPath() ?? (await stage(order));
  return { ...entry, file: await compile(folder, path.join(folder, source)), isCompiled: true };
}

/**
 * @param {string} codePath
 * @param {string} entryPoint `path`, `path:export`, `file.export`, or empty
 * @returns {Entry | undefined}
 */
function findEntry(codePath, entryPoint) {
  const [, name, afterColon = ""] = /^(.*?)(?::([\w$-]+))?$/s.exec(entryPoint) ?? [];
  const suffix = EXTENSIONS.includes(path.extname(name)) ? "" : path.extname(name);
  if (isFile(codePath)) return { file: codePath, exportName: afterColon || suffix.slice(1) };
  if (!isFolder(codePath)) throw new Error("no such file");

  for (const folder of [codePath, wrappingFolder(codePath)]) {
    if (!folder) continue;
    const file = name ? findScript(path.join(folder, name)) : discover(folder);
    if (file) return { file, exportName: afterColon };
    const stem = suffix && findScript(path.join(folder, name.slice(0, -suffix.length)));
    if (stem) return { file: stem, exportName: suffix.slice(1) };
  }
  return undefined;
}

/** @param {string} base a script's path, with or without its extension, or its folder's */
function findScript(base) {
  /** @param {string} stem */
  const withExtensions = (stem) => EXTENSIONS.map((extension) => stem + extension);
  return [base, ...withExtensions(base), ...withExtensions(`${base}/index`)].find(isFile);
}

/** @param {string} folder */
function discover(folder) {
  const { main, scripts } = readJson(path.join(folder, "package.json"));
  const started = /\b(?:node|nodemon|tsx|ts-node)\s+(?:-\S+\s+)*([^\s-]\S*)\s*$/.exec(
    scripts?.start,
  );
  const scriptsAtTop = visibleNames(folder).filter((name) =>
    EXTENSIONS.includes(path.extname(name)),
  );
  const stems = new Set(scriptsAtTop.map((name) => path.parse(name).name));
  return [started?.[1], main, ...USUAL_NAMES, ...USUAL_NAMES.map((name) => `src/${name}`)]
    .concat(stems.size === 1 ? [...stems] : [])
    .map((name) => typeof name === "string" && name && findScript(path.join(folder, name)))
    .find((file) => typeof file === "string" && file !== "");
}

/**
 * @param {string} file
 * @returns {Record<string, any>} empty if the file is missing or broken
 */
function readJson(file) {
  try {
    return JSON.parse(readText(file)) ?? {};
  } catch {
    return {};
  }
}

module.exports = { locate };
