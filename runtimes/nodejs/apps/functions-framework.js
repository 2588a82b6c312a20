// Finds the functions that code registers with its own copy of Google's Functions Framework.
"use strict";

const { createRequire } = require("node:module");
const path = require("node:path");
const { isFile } = require("../archive.js");
const { LoadError } = require("../load-error.js");

const PACKAGE = "@google-cloud/functions-framework";

/**
 * Call this before the import of `file`.
 * @param {string} file
 * @returns {(name: string, preferred: string) => import("node:http").Server | undefined} gives the
 *   framework's own server for the function of that name, or without a name for the only one
 */
function watchRegistrations(file) {
  const requireOwn = createRequire(file);
  // The framework can look a name up, but not list them.
  const registryFile = requireOwn.resolve
    .paths(PACKAGE)
    ?.map((folder) => path.join(folder, PACKAGE, "build/src/function_registry.js"))
    .find(isFile);
  /** @type {string[]} */
  const names = [];
  const registry = registryFile && requireOwn(registryFile);
  for (const kind of ["http", "cloudEvent", "typed"].filter((kind) => registry?.[kind])) {
    const register = registry[kind];
    registry[kind] = (/** @type {string} */ name, /** @type {unknown} */ handler) => {
      names.push(name);
      return register(name, handler);
    };
  }

  return (name, preferred) => {
    if (!name && !names.includes(preferred) && names.length > 1) {
      const choice = names.map((name) => `:${name}`).join(", ");
      throw new LoadError(
        file,
        `it has several functions. Add one of ${choice} to the entry point`,
      );
    }
    const chosen = name || (names.includes(preferred) ? preferred : names[0]);
    return names.includes(chosen)
      ? requireOwn(`${PACKAGE}/testing`).getTestServer(chosen)
      : undefined;
  };
}

module.exports = { watchRegistrations };
