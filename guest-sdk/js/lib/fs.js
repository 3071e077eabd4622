// The module "node:fs": the part of it that reads and writes whole files.
import native from "./native.js";
import { checkEncoding, writable } from "./text.js";

/** @typedef {string | {encoding?: string | null} | null} Options */

/** Stands in for Node's `Buffer`, of which most programs want only the text. */
class Bytes extends Uint8Array {
  toString(encoding = "utf8") {
    checkEncoding(encoding);
    return native.fromUtf8(this);
  }
}

const STREAMS = ["/dev/stdin", "/dev/stdout", "/dev/stderr"];

/** @param {string | number} file */
function pathOf(file) {
  const path = typeof file === "number" ? STREAMS[file] : file;
  if (typeof path !== "string" || path.includes("\0")) throw new TypeError("expected a path, or the number 0, 1 or 2");
  return path;
}

/** @param {Options} [options] */
function encodingOf(options) {
  const { encoding, ...others } = typeof options === "string" ? { encoding: options } : (options ?? {});
  for (const name in others) throw new TypeError(`the sandbox's node:fs has no option \`${name}\``);
  if (encoding) checkEncoding(encoding);
  return encoding;
}

/**
 * @param {string | number} file
 * @param {Options} [options]
 */
export function readFileSync(file, options) {
  return encodingOf(options) ? native.read(pathOf(file), true) : new Bytes(native.read(pathOf(file), false).buffer);
}

/**
 * @param {string | number} file
 * @param {string | Uint8Array} data
 * @param {Options} [options]
 */
export function writeFileSync(file, data, options) {
  encodingOf(options);
  native.write(pathOf(file), writable(data));
}

/**
 * @param {string} path
 * @param {Options} [options]
 */
export function readdirSync(path, options) {
  encodingOf(options);
  return native.list(pathOf(path));
}

/** @param {string} path */
export function existsSync(path) {
  return native.kind(pathOf(path)) !== undefined;
}

export default { existsSync, readFileSync, readdirSync, writeFileSync };
