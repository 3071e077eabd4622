// The global `process`, which is also the module "node:process".
import native from "./native.js";
import { writable } from "./text.js";

/** @param {string} path */
function stream(path) {
  return {
    /** @param {string | Uint8Array} data */
    write(data) {
      native.write(path, writable(data));
      return true;
    },
  };
}

export const argv = ["wasmeval"];
export const env = {};
export const stdin = { fd: 0 };
export const stdout = stream("/dev/stdout");
export const stderr = stream("/dev/stderr");

/** @returns {never} */
export function exit(code = process.exitCode ?? 0) {
  return native.exit(Number(code));
}

const process = { argv, env, stdin, stdout, stderr, exit, exitCode: /** @type {number | undefined} */ (undefined) };
export default process;
