// Under `troupe dev`, imports the project's frameworks while the runtime is still generic.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { isFile, isFolder } = require("./archive.js");
const { makeFolder } = require("./staging.js");

// Importing these starts nothing, and reads no setting but DEBUG.
const FRAMEWORKS = ["express", "koa", "fastify", "hono", "@hono/node-server"];
// A package may have one build for `import` and another for `require`.
const IMPORTER = `import { createRequire } from "node:module";
export default async (name) => [await import(name), createRequire(import.meta.url)(name)];`;

async function preloadFrameworks() {
  const dependencies = process.env.TROUPE_DEPENDENCIES ?? "";
  const packages = path.join(dependencies, "node_modules");
  // Only a module that lies beside the packages resolves them as the user's code will.
  const folder = makeFolder();
  const importer = path.join(folder, "importer.mjs");
  fs.symlinkSync(packages, path.join(folder, "node_modules"));
  fs.writeFileSync(importer, IMPORTER);
  const { default: importPackage } = await import(pathToFileURL(importer).href);
  for (const name of FRAMEWORKS.filter((name) => isFolder(path.join(packages, name)))) {
    // The load reports a broken package, with the line that imports it.
    await importPackage(name).catch(() => {});
  }
  fs.rmSync(folder, { recursive: true });

  require("./apps/load-app.js");
  if (isFolder(path.join(packages, "hono"))) require("./apps/fetch.js");
  const { RECORD, startCompiler } = require("./typescript.js");
  if (isFile(path.join(dependencies, RECORD))) await startCompiler();
}

module.exports = { preloadFrameworks };
