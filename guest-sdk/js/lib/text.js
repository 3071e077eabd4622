// Converts between text and UTF-8, which is the sandbox's only encoding.
import native from "./native.js";

/** @param {string} text */
export function utf8(text) {
  return native.toUtf8(text.toWellFormed());
}

/** @param {unknown} data */
export function bytesOf(data) {
  if (data instanceof ArrayBuffer) return new Uint8Array(data);
  if (ArrayBuffer.isView(data)) return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  throw new TypeError(`expected bytes, such as a Uint8Array, but got ${typeof data}`);
}

/** @param {unknown} data */
export function writable(data) {
  return typeof data === "string" ? data.toWellFormed() : bytesOf(data);
}

/** @param {string} encoding */
export function checkEncoding(encoding) {
  if (encoding !== "utf8" && !/^utf-?8$/i.test(encoding)) {
    throw new RangeError(`the sandbox has no encoding "${encoding}", only UTF-8`);
  }
}

/**
 * The text of `bytes`, or the bytes themselves if they are not UTF-8.
 * @param {Uint8Array} bytes
 */
export function textOrBytes(bytes) {
  const text = native.fromUtf8(bytes).toWellFormed();
  if (!text.includes("\ufffd")) return text;
  const again = native.toUtf8(text);
  return again.length === bytes.length && again.every((byte, index) => byte === bytes[index]) ? text : bytes;
}

/**
 * Where a character starts that the end of `bytes` cuts off, or else their length.
 * @param {Uint8Array} bytes
 */
function wholeLength(bytes) {
  for (let index = bytes.length - 1; index >= Math.max(0, bytes.length - 3); index--) {
    const leadingOnes = Math.clz32(~bytes[index] << 24);
    if (leadingOnes !== 1) return index + leadingOnes > bytes.length ? index : bytes.length;
  }
  return bytes.length;
}

export class TextEncoder {
  encoding = "utf-8";

  encode(text = "") {
    return utf8(String(text));
  }
}

export class TextDecoder {
  encoding = "utf-8";
  #held = new Uint8Array();
  #atStart = true;

  constructor(encoding = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    checkEncoding(encoding);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  /** @param {ArrayBuffer | ArrayBufferView} data */
  decode(data = new Uint8Array(), { stream = false } = {}) {
    const all = this.#held.length ? Uint8Array.from([...this.#held, ...bytesOf(data)]) : bytesOf(data);
    const bytes = stream ? all.subarray(0, wholeLength(all)) : all;
    const dropsMark = this.#atStart && !this.ignoreBOM;
    this.#held = all.slice(bytes.length);
    this.#atStart = !stream || (this.#atStart && !bytes.length);

    const text = this.fatal ? textOrBytes(bytes) : native.fromUtf8(bytes).toWellFormed();
    if (typeof text !== "string") throw new TypeError("the data is not valid UTF-8");
    return dropsMark && text[0] === "\ufeff" ? text.slice(1) : text;
  }
}
