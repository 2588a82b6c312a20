// Looks into an unpacked zip.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

const MAX_NAMES_SHOWN = 10;

/** @param {string} location */
function statOf(location) {
  try {
    return fs.statSync(location);
  } catch {
    return undefined;
  }
}

/** @param {string} location */
const isFile = (location) => statOf(location)?.isFile() ?? false;

/** @param {string} location */
const isFolder = (location) => statOf(location)?.isDirectory() ?? false;

/**
 * @param {string} folder
 * @returns {string[]} sorted, without what editors and archivers leave behind
 */
function visibleNames(folder) {
  return fs
    .readdirSync(folder)
    .filter((name) => !name.startsWith(".") && name !== "__MACOSX")
    .sort();
}

/**
 * @param {string} folder
 * @returns {string[]} paths relative to `folder`, without node_modules
 */
function visibleFiles(folder) {
  return visibleNames(folder).flatMap((name) => {
    const location = path.join(folder, name);
    if (!fs.lstatSync(location).isDirectory()) return [name];
    return name === "node_modules" ? [] : visibleFiles(location).map((file) => `${name}/${file}`);
  });
}

/**
 * The zip's only top-level folder, which Finder and Explorer add when they zip a folder.
 * @param {string} root
 */
function wrappingFolder(root) {
  const entries = visibleNames(root).map((name) => path.join(root, name));
  return entries.length === 1 && isFolder(entries[0]) ? entries[0] : undefined;
}

/** @param {string} root */
function describeTopLevel(root) {
  const names = visibleNames(root).map((name) =>
    isFolder(path.join(root, name)) ? `${name}/` : name,
  );
  const hidden = names.splice(MAX_NAMES_SHOWN);
  if (hidden.length > 0) names.push(`and ${hidden.length} more`);
  return `The zip's top level holds ${names.join(", ") || "nothing"}`;
}

module.exports = {
  visibleFiles,
  visibleNames,
  describeTopLevel,
  isFile,
  isFolder,
  wrappingFolder,
};
