// Compiles each TypeScript file of a project to a script beside it, so that paths relative to a
// module stay right. The builder runs this file as `node typescript.js FOLDER`, and the runtime
// imports it for code that no build has compiled. Types are not checked.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

// In a build's result, a JSON object that gives each TypeScript file's script.
const RECORD = ".troupe-compiled.json";
const SOURCE = /(?<!\.d)\.([cm]?ts|tsx)$/;
const NEEDS_ES_MODULE = /^Top-level await|^"import\.meta" is not available/;

/** @typedef {"esm" | "cjs"} Format */
/** @typedef {{format: Format, output: string}} Target */
/** @typedef {{place: string, cause: string}} CompileError */

const esbuild = () => require("esbuild");

/** Starts esbuild's process ahead of its use. */
async function startCompiler() {
  await esbuild().transform("", { loader: "ts" });
}

/**
 * @param {string} root without links
 * @returns {Promise<{outputs: Record<string, string>, errors: CompileError[]}>} with paths relative
 *   to `root`. Nothing is written if there are errors
 */
async function compileProject(root) {
  const sources = findSources(root);
  let targets = plan(sources, root, "cjs");
  let result = await compile(root, targets);
  // Projects for Workers, Bun and Deno are ES modules without saying so.
  if (result.errors.some(({ text }) => NEEDS_ES_MODULE.test(text))) {
    targets = plan(sources, root, "esm");
    result = await compile(root, targets);
  }
  await esbuild().stop();
  if (result.errors.length > 0) return { outputs: {}, errors: result.errors.map(describe) };

  for (const file of result.files) {
    // It may be a link to an older build's output.
    fs.rmSync(file.path, { force: true });
    fs.writeFileSync(file.path, file.contents);
  }
  const pairs = [...targets].map(([source, { output }]) => [source, output]);
  const relative = pairs.map((pair) => pair.map((file) => path.relative(root, file)));
  return { outputs: Object.fromEntries(relative), errors: [] };
}

/**
 * @param {string} folder
 * @returns {string[]}
 */
function findSources(folder) {
  return fs.readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const file = path.join(folder, entry.name);
    if (/^(\.|node_modules$|__MACOSX$)/.test(entry.name)) return [];
    if (entry.isDirectory()) return findSources(file);
    // Video segments end in .ts too.
    return entry.isFile() && SOURCE.test(file) && !fs.readFileSync(file).includes(0) ? [file] : [];
  });
}

/**
 * @param {string[]} sources
 * @param {string} root
 * @param {Format} usual for a file whose extension and package.json leave the format open
 * @returns {Map<string, Target>}
 */
function plan(sources, root, usual) {
  /** @type {(source: string) => [Format, string]} */
  function choose(source) {
    if (source.endsWith(".mts")) return ["esm", ".mjs"];
    if (source.endsWith(".cts")) return ["cjs", ".cjs"];
    if (isInModulePackage(path.dirname(source), root)) return ["esm", ".js"];
    return [usual, usual === "esm" ? ".mjs" : ".js"];
  }
  return new Map(
    sources.sort().map((source) => {
      const [format, extension] = choose(source);
      return [source, { format, output: source.replace(SOURCE, extension) }];
    }),
  );
}

/** @type {(folder: string, root: string) => boolean} */
function isInModulePackage(folder, root) {
  const manifest = path.join(folder, "package.json");
  if (fs.existsSync(manifest))
    return /"type"\s*:\s*"module"/.test(fs.readFileSync(manifest, "utf8"));
  return folder !== root && isInModulePackage(path.dirname(folder), root);
}

/**
 * @param {string} root
 * @param {Map<string, Target>} targets
 */
async function compile(root, targets) {
  /** @type {import("esbuild").OutputFile[]} */
  const files = [];
  /** @type {import("esbuild").Message[]} */
  const errors = [];
  // One run of esbuild writes one format, with one extension.
  /** @param {Target} target */
  const kindOf = ({ format, output }) => format + path.extname(output);
  for (const kind of new Set([...targets.values()].map(kindOf))) {
    const group = [...targets].filter(([, target]) => kindOf(target) === kind);
    const [[, { format, output }]] = group;
    try {
      const { outputFiles } = await esbuild().build({
        entryPoints: group.map(([source]) => source),
        absWorkingDir: root,
        outbase: root,
        outdir: root,
        outExtension: { ".js": path.extname(output) },
        format,
        platform: "node",
        target: `node${process.versions.node}`,
        // Only a bundle's imports are resolved. The plugin keeps the files apart.
        bundle: true,
        plugins: [rewriteImports(root, targets, format)],
        conditions: [],
        treeShaking: false,
        keepNames: true,
        sourcemap: true,
        sourcesContent: false,
        write: false,
        logLevel: "silent",
        logOverride: { "empty-import-meta": "error" },
      });
      files.push(...outputFiles);
    } catch (error) {
      if (!(error instanceof Error && "errors" in error)) throw error;
      errors.push(.../** @type {import("esbuild").BuildFailure} */ (error).errors);
    }
  }
  return { files, errors };
}

/**
 * Turns each import of the project's own files into the relative path that Node needs, whether it
 * was written without an extension, with .js or .ts, or through tsconfig's `paths`.
 * @param {string} root
 * @param {Map<string, Target>} targets
 * @param {Format} format
 * @returns {import("esbuild").Plugin}
 */
function rewriteImports(root, targets, format) {
  const nested = Symbol("the plugin's own look-up");
  return {
    name: "rewrite-imports",
    setup(build) {
      build.onResolve({ filter: /./ }, async ({ path: written, pluginData, ...from }) => {
        const { kind, importer, resolveDir } = from;
        if (kind === "entry-point" || pluginData === nested) return undefined;
        const options = { kind, importer, resolveDir, pluginData: nested };
        const { path: file } = await build.resolve(written, options);
        // Node imports JSON only with an attribute whose syntax differs between versions.
        if (format === "esm" && file.endsWith(".json")) return { path: file };
        const isOwn = file.startsWith(`${root}/`) && !file.includes("/node_modules/", root.length);
        if (!isOwn) return { path: written, external: true };
        const relative = path.relative(path.dirname(importer), targets.get(file)?.output ?? file);
        return { path: relative.startsWith("../") ? relative : `./${relative}`, external: true };
      });
    },
  };
}

/** @type {(message: import("esbuild").Message) => CompileError} */
function describe({ location, text }) {
  return { place: location ? `${location.file}:${location.line}` : ".", cause: text };
}

/**
 * Prints the errors in the code, one to a line. Only a failure of the compiler sets the exit status.
 * @param {string} root
 */
async function main(root) {
  const { outputs, errors } = await compileProject(fs.realpathSync(root));
  for (const { place, cause } of errors) console.log(`${place}: ${cause}`);
  if (errors.length === 0) fs.writeFileSync(path.join(root, RECORD), JSON.stringify(outputs));
}

if (require.main === module) main(process.argv[2]);

module.exports = { RECORD, compileProject, startCompiler };
