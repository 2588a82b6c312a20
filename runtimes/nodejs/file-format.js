// Reads a file as text, and recognises files that people give as code but that Node cannot read.
"use strict";

const fs = require("node:fs");
const { isFile } = require("./archive.js");

const HEAD_BYTES = 512;

/** @param {string} file in UTF-8; a byte order mark is dropped */
const readText = (file) => new TextDecoder().decode(fs.readFileSync(file));

/**
 * @param {string} file
 * @returns {string | undefined} the file's format and what to change, unless it may be code
 */
function explainFormat(file) {
  if (!isFile(file)) return undefined;
  // install.sh copies the table from common/troupe_runtime.
  const formats = Object.entries(require(`${__dirname}/file_formats.json`));
  const head = fs.readFileSync(file).toString("latin1", 0, HEAD_BYTES);
  return formats.find(([signature]) => new RegExp(`^(?:${signature})`, "s").test(head))?.[1];
}

module.exports = { explainFormat, readText };
