// Decides what a guest's import means, and explains one that cannot be met.
import native from "./native.js";

/** The modules that a guest may import, and their files. */
export const BUILT_IN = new Map([
  ["wasmeval", "/runtime/wasmeval.js"],
  ["node:fs", "/runtime/fs.js"],
  ["node:process", "/runtime/process.js"],
]);

/** @type {string[]} */
let sources = [];

/** @param {string[]} paths */
export function allowImports(paths) {
  sources = paths;
}

/**
 * @param {string} importer
 * @param {string} specifier
 */
export function resolve(importer, specifier) {
  const isPath = specifier[0] === "." || specifier[0] === "/";
  const path = isPath ? join(importer, specifier) : (BUILT_IN.get(specifier) ?? BUILT_IN.get(`node:${specifier}`));
  if (path && (!isPath || sources.includes(path))) return path;

  const error = new ReferenceError(`cannot import "${specifier}": ${path ? explainPath(path) : explainName()}`);
  error.stack = `    at ${placeOf(importer, specifier)}\n`;
  throw error;
}

/**
 * @param {string} importer
 * @param {string} specifier
 */
function join(importer, specifier) {
  const names = specifier[0] === "/" ? [] : importer.split("/").slice(1, -1);
  for (const name of specifier.split("/")) {
    if (name === "..") names.pop();
    else if (name && name !== ".") names.push(name);
  }
  return `/${names.join("/")}`;
}

function explainName() {
  return (
    `the sandbox is not Node.js and installs no packages. It has ${[...BUILT_IN.keys()].join(", ")}. ` +
    'Copy or bundle what you need into an ES module, and import it by a path such as "./library.js"'
  );
}

/** @param {string} path */
function explainPath(path) {
  const meant = [".js", ".mjs", "/index.js"].find((ending) => sources.includes(path + ending));
  if (meant) return `write the whole name, ending in "${meant}"`;
  if (native.kind(path) !== "file") {
    return `there is no file ${path}. Keep modules in the guest's folder or below it, and a candidate's in scope`;
  }
  if (!/\.m?js$/.test(path)) return "only .js and .mjs files are modules. Read others with readFileSync from node:fs";
  return "a guest imports only its own files. An evaluator calls the candidate through the argument of `evaluate`";
}

/**
 * QuickJS does not say where an import is, so this finds the first line that quotes it.
 * @param {string} importer
 * @param {string} specifier
 */
function placeOf(importer, specifier) {
  const lines = sources.includes(importer) ? native.read(importer, true).split("\n") : [];
  const index = lines.findIndex((line) => line.includes(`"${specifier}"`) || line.includes(`'${specifier}'`));
  return index < 0 ? importer : `${importer}:${index + 1}`;
}
