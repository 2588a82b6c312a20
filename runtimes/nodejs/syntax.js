// For the builder: reads a JSON list of scripts, and prints their syntax errors as a JSON list of
// [file, line, cause]. It runs none of them, and needs Node's flag --experimental-vm-modules.
"use strict";

const fs = require("node:fs");
const vm = require("node:vm");

/** @param {string} source */
function isValidInNode(source) {
  return [() => vm.compileFunction(source), () => new vm.SourceTextModule(source)].some((parse) => {
    try {
      return Boolean(parse());
    } catch {
      return false;
    }
  });
}

/**
 * A file that Node refuses may be input for a bundler, with JSX, types or newer syntax.
 * @param {string} source
 * @returns {Promise<import("esbuild").Message | undefined>} nothing if any such dialect fits
 */
async function findError(source) {
  let first;
  for (const loader of /** @type {const} */ (["jsx", "ts", "tsx"])) {
    try {
      await require("esbuild").transform(source, { loader, logLevel: "silent" });
      return undefined;
    } catch (error) {
      if (!(error instanceof Error && "errors" in error)) throw error;
      first ??= /** @type {import("esbuild").TransformFailure} */ (error).errors[0];
    }
  }
  return first;
}

async function main() {
  const problems = [];
  for (const file of JSON.parse(fs.readFileSync(0, "utf8"))) {
    // Node cannot open, and so never loads, a file whose name is not UTF-8.
    if (!fs.existsSync(file)) continue;
    const source = new TextDecoder().decode(fs.readFileSync(file));
    // The load explains UTF-16 better than a parser does.
    if (source.includes("\0") || /@flow\b/.test(source) || isValidInNode(source)) continue;
    const error = await findError(source);
    if (error) problems.push([file, error.location?.line ?? 1, `SyntaxError: ${error.text}`]);
  }
  console.log(JSON.stringify(problems));
}

main();
