// The rare cases of the codec, which engine/encode.c and engine/decode.c leave to JavaScript.

const FLOATS = new Map([
  ["nan", NaN],
  ["inf", Infinity],
  ["-inf", -Infinity],
]);

export const toBigInt = BigInt;

/**
 * What an object stands for whose first key starts with `$`.
 * @param {Record<string, any>} object
 */
export function untag(object) {
  const [key, ...others] = Object.keys(object);
  if (others.length || (key !== "$float" && key !== "$bytes")) return object;
  const value = key === "$float" ? FLOATS.get(object[key]) : Uint8Array.fromBase64(object[key]);
  if (value === undefined) throw new SyntaxError('`$float` must be "nan", "inf" or "-inf"');
  return value;
}

/**
 * What crosses in place of a value that is not plain data. The value itself stands for its fields.
 * @param {any} value
 */
export function standIn(value) {
  if (value instanceof Uint8Array) return { $bytes: value.toBase64() };
  if (typeof value.toJSON === "function") return value.toJSON();
  const kind = typeof value === "function" ? "function" : Object.prototype.toString.call(value).slice(8, -1);
  if (kind.endsWith("Array")) return Array.from(value);
  if (kind === "Object") return value;
  throw new TypeError(`a value of type ${kind} cannot cross between guests; ${adviceFor(value)}`);
}

/** @param {any} value */
function adviceFor(value) {
  if (value instanceof Map) return "convert it with Object.fromEntries(map) or [...map]";
  if (value instanceof Promise) return "await it first";
  if (value instanceof ArrayBuffer) return "wrap it in a Uint8Array";
  return value[Symbol.iterator] ? "convert it with [...value]" : "only data can";
}
