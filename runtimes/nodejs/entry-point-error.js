// Explains an entry point that names no function, and shows one that would.
"use strict";

const path = require("node:path");
const { visibleFiles, describeTopLevel, isFolder } = require("./archive.js");
const { isScript } = require("./entry-point.js");
const { LoadError } = require("./load-error.js");

const FOLDER_FORM = "Write FILE or FILE.EXPORT, without the file's extension";
const SIGNATURES = {
  fission: "Fission's (context)",
  fetch: "(request, env)",
  "node-http": "(req, res)",
  lambda: "Lambda's (event, context)",
};

class EntryPointError extends LoadError {
  /**
   * @param {string} place the file or folder to blame
   * @param {string} entryPoint
   * @param {string[]} sentences
   */
  constructor(place, entryPoint, sentences) {
    const quoted = entryPoint ? `entry point '${entryPoint}'` : "no entry point is set";
    super(place, `${quoted}: ${sentences.join(". ")}`);
  }
}

/**
 * @param {string} codePath a folder
 * @param {string} entryPoint
 */
function missingFile(codePath, entryPoint) {
  /** @type {string[]} */
  const words = entryPoint.toLowerCase().match(/[\w-]+/g) ?? [];
  /** @param {string} file */
  function rank(file) {
    const stem = path.parse(file).name.toLowerCase();
    return words.includes(stem) ? 0 : file.split("/").length + (stem === "index" ? 0 : 0.5);
  }
  const [likeliest] = visibleFiles(codePath)
    .filter(isScript)
    .sort((a, b) => rank(a) - rank(b));
  return new EntryPointError(codePath, entryPoint, [
    entryPoint ? "it names no script" : "no script was found",
    describeTopLevel(codePath),
    likeliest ? `${FOLDER_FORM}, such as '${withoutExtension(likeliest)}'` : FOLDER_FORM,
  ]);
}

/**
 * @param {string} codePath
 * @param {string} entryPoint
 * @param {import("./entry-point.js").Candidate} tried
 * @param {string[]} available the names of the functions that the file does export
 */
function missingExport(codePath, entryPoint, { file, exportName }, available) {
  const name = available.find((name) => entryPoint.split(/\W/).includes(name)) ?? available[0];
  let advice;
  if (!name) {
    advice = "Export one with 'module.exports =' or 'export default'";
    if (isFolder(codePath)) advice += `, or name another file. ${FOLDER_FORM}`;
    advice += ". For a script that starts a server, use --handler node-http";
  } else if (isFolder(codePath)) {
    const stem = withoutExtension(path.relative(codePath, file));
    advice = `${FOLDER_FORM}, such as '${name === "default" ? stem : `${stem}.${name}`}'`;
  } else if (name === "default") {
    advice = "For a single file's default export, leave the entry point out";
  } else {
    const example = available.includes("default") ? `file.${name}` : name;
    advice = `For a single file, write the export's name, such as '${example}'`;
  }
  return new EntryPointError(file, entryPoint, [
    `no function is exported as '${exportName}'`,
    advice,
  ]);
}

/**
 * @param {string} file
 * @param {import("./exports.js").Format} format the one that its function is written for
 */
function wrongFormat(file, format) {
  return new LoadError(file, `the function takes ${SIGNATURES[format]}. Use --handler ${format}`);
}

/** @param {string} file */
function withoutExtension(file) {
  return isScript(file) ? file.slice(0, file.lastIndexOf(".")) : file;
}

module.exports = { EntryPointError, missingExport, missingFile, wrongFormat };
