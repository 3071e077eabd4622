// The global `console`, which prints to the instance's own streams.
import { inspect } from "./inspect.js";
import native from "./native.js";
import { stderr, stdout } from "./process.js";
import { describe } from "./traceback.js";

/** @type {Map<string, number>} */
const counts = new Map();
/** @type {Map<string, number>} */
const timers = new Map();

/** @param {unknown} value */
function show(value) {
  if (typeof value === "string") return value;
  return value instanceof Error ? describe(value) : inspect(value);
}

/**
 * @param {string} letter
 * @param {any} value
 */
function substitute(letter, value) {
  if (letter === "c") return "";
  if (letter === "j") return JSON.stringify(value);
  if (letter === "s" || typeof value === "bigint") return show(value);
  if (letter === "i") return String(parseInt(value));
  return letter === "d" || letter === "f" ? String(Number(value)) : inspect(value);
}

/** @param {unknown[]} values */
function line(values) {
  if (values.length > 1 && typeof values[0] === "string" && values[0].includes("%")) {
    values[0] = values[0].replace(/%([%cdfijoOs])/g, (whole, letter) => {
      if (letter === "%") return letter;
      return values.length > 1 ? substitute(letter, values.splice(1, 1)[0]) : whole;
    });
  }
  return `${values.map(show).join(" ")}\n`;
}

/** @param {unknown[]} values */
function log(...values) {
  stdout.write(line(values));
}

/** @param {unknown[]} values */
function error(...values) {
  stderr.write(line(values));
}

export default {
  log,
  info: log,
  debug: log,
  dir: (/** @type {unknown} */ value) => log(value),
  table: (/** @type {unknown} */ value) => log(value),
  error,
  warn: error,

  /** @param {unknown[]} values */
  trace(...values) {
    error(Object.assign(new Error(line(values).trimEnd()), { name: "Trace" }));
  },

  /**
   * @param {unknown} holds
   * @param {unknown[]} values
   */
  assert(holds, ...values) {
    if (!holds) stderr.write(values.length ? `Assertion failed: ${line(values)}` : "Assertion failed\n");
  },

  count(label = "default") {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    log(`${label}: ${counts.get(label)}`);
  },

  time(label = "default") {
    timers.set(label, native.now());
  },

  timeEnd(label = "default") {
    log(`${label}: ${(native.now() - (timers.get(label) ?? NaN)).toFixed(3)}ms`);
    timers.delete(label);
  },
};
