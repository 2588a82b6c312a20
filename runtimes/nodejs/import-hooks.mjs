// Hooks into `import`. Node runs them on a thread of their own.

import { existsSync, readFileSync } from "node:fs";
import { extname } from "node:path";
import { fileURLToPath } from "node:url";
import { compileFunction } from "node:vm";
import { receiveMessageOnPort } from "node:worker_threads";

const COMMONJS_VARIABLES = ["exports", "require", "module", "__filename", "__dirname"];

/** @type {import("node:worker_threads").MessagePort} */
let importedFiles;
/** @type {{file: string, trailer: string} | undefined} see `nameFile` in loader.js */
let named;

/** @type {import("node:module").InitializeHook} */
export function initialize({ imports }) {
  importedFiles = imports;
}

/**
 * A package that the function does not bring may be one of the runtime's own.
 * @type {import("node:module").ResolveHook}
 */
export async function resolve(specifier, context, nextResolve) {
  try {
    return await nextResolve(specifier, context);
  } catch (error) {
    const isMissing = /** @type {NodeJS.ErrnoException} */ (error).code === "ERR_MODULE_NOT_FOUND";
    const { parentURL } = context; // The next attempt changes it.
    if (isMissing && !/^[./#]/.test(specifier)) {
      try {
        return await nextResolve(specifier, { ...context, parentURL: import.meta.url });
      } catch {
        // The first error is the one about the function's own folder.
      }
    }
    addImportingLine(error, specifier, parentURL);
    throw error;
  }
}

/**
 * Node's error names the importing file at most, so this adds a frame with its line.
 * @param {unknown} error
 * @param {string} specifier
 * @param {string} [parentURL]
 */
function addImportingLine(error, specifier, parentURL) {
  if (!(error instanceof Error) || !parentURL?.startsWith("file:")) return;
  const script = fileURLToPath(parentURL);
  const sources = [".ts", ".mts", ".tsx"].map((suffix) => script.replace(/\.m?js$/, suffix));
  const quoted = ['"', "'", "`"].map((quote) => quote + specifier + quote);
  for (const file of [...sources, script].filter(existsSync)) {
    const lines = readFileSync(file, "utf8").split("\n");
    const index = lines.findIndex(
      (line) => !/^\s*(\/\/|\*)/.test(line) && quoted.some((text) => line.includes(text)),
    );
    if (index < 0) continue;
    error.stack += `\n    at ${file}:${index + 1}:1`;
    return;
  }
}

/**
 * Tells ES modules from CommonJS by their syntax, as Node does by itself only in recent versions.
 * @type {import("node:module").LoadHook}
 */
export async function load(url, context, nextLoad) {
  if (!url.startsWith("file:")) return nextLoad(url, context);
  const file = fileURLToPath(url);
  const extension = extname(file);
  const isAmbiguous = extension === "" || (extension === ".js" && context.format !== "module");

  if (!isAmbiguous && context.format !== "module") return nextLoad(url, context);
  const source = new TextDecoder().decode(readFileSync(file));
  if (isAmbiguous && !isEsModule(source)) return { format: "commonjs", shortCircuit: true };
  importedFiles.postMessage(file);
  named ??= receiveMessageOnPort(importedFiles)?.message;
  const trailer = file === named?.file ? named.trailer : "";
  return { format: "module", source: source + trailer, shortCircuit: true };
}

/** @param {string} source */
function isEsModule(source) {
  if (!/\b(import|export)\b/.test(source)) return false;
  try {
    compileFunction(source, COMMONJS_VARIABLES);
    return false;
  } catch {
    return true;
  }
}
