// Makes the context from which a mutator proposes.
import native from "./native.js";
import { textOrBytes } from "./text.js";

/**
 * @param {any} input
 * @returns {import("wasmeval").Context}
 */
export function contextOf(input) {
  const paths = native.kind("/candidate") ? pathsBelow("").sort() : [];
  const files = paths.map((path) => [path, textOrBytes(native.read(`/candidate/${path}`, false))]);
  return { ...input, seed: BigInt(input.seed), files: Object.fromEntries(files) };
}

/**
 * @param {string} prefix Empty, or a folder with its `/`.
 * @returns {string[]}
 */
function pathsBelow(prefix) {
  return native.list(`/candidate/${prefix}`).flatMap((name) => {
    const path = prefix + name;
    return native.kind(`/candidate/${path}`) === "folder" ? pathsBelow(`${path}/`) : [path];
  });
}
