// An evaluator's handle on the candidate.
/** @import { Limits } from "wasmeval" */
import native from "./native.js";
import { split } from "./request.js";
import { bytesOf, utf8 } from "./text.js";

const INSTANCE = Symbol("instance");

export class CandidateError extends Error {
  /**
   * @param {string} kind
   * @param {string} message
   */
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}
CandidateError.prototype.name = "CandidateError";

/** @type {ProxyHandler<any>} */
const asFunctions = {
  get(known, name) {
    // The language itself probes for these, and `await` must not take a candidate for a promise.
    if (typeof name === "symbol" || name === "then" || name === "toJSON") return known[name];
    const instance = known[INSTANCE];
    return (/** @type {unknown[]} */ ...args) => native.call(instance, name, args);
  },
};

/** @type {typeof import("wasmeval").start} */
export function start(limits = {}) {
  const instance = native.start(...limitsOf("start", limits));
  const known = { [INSTANCE]: instance, [Symbol.toStringTag]: "Candidate", [Symbol.toPrimitive]: label };
  return new Proxy(known, asFunctions);
}

/** @type {typeof import("wasmeval").cost} */
export function cost(candidate) {
  const [fuel, memory] = native.cost(instanceOf(candidate));
  return { fuel, memory };
}

/** @type {typeof import("wasmeval").printed} */
export function printed(candidate) {
  const [stdout, stderr] = native.printed(instanceOf(candidate));
  return { stdout, stderr };
}

/** @type {typeof import("wasmeval").close} */
export function close(candidate) {
  native.close(instanceOf(candidate));
}

/** @type {typeof import("wasmeval").run} */
export function run(args = [], { stdin = "", ...limits } = {}) {
  if (!Array.isArray(args)) throw new TypeError("the arguments of wasmeval.run must be an array");
  const input = typeof stdin === "string" ? utf8(stdin) : bytesOf(stdin);
  const words = args.map((argument) => String(argument).toWellFormed());
  const [code, [stdout, stderr], [fuel, memory]] = native.run(input, ...limitsOf("run", limits), ...words);
  return { code, stdout, stderr, cost: { fuel, memory } };
}

/**
 * Tells the host whose fault an evaluator's error is.
 * @param {unknown} error
 */
export function assignBlame(error) {
  for (const seen = new Set(); error instanceof Error && !seen.has(error); error = error.cause) {
    if (error instanceof CandidateError) {
      native.blame(String(error.kind).toWellFormed(), String(error.message).toWellFormed());
      return;
    }
    seen.add(error);
  }
  native.accept();
}

function label() {
  return "[object Candidate]";
}

/** @param {any} candidate */
function instanceOf(candidate) {
  const instance = candidate?.[INSTANCE];
  if (!instance) throw new TypeError("expected the argument of `evaluate`, or what wasmeval.start returned");
  return instance;
}

/**
 * @param {string} caller
 * @param {Limits} limits
 * @returns {[number | undefined, number | undefined]}
 */
function limitsOf(caller, { fuel, memory, ...unknown }) {
  if (split === undefined) throw new TypeError(`only an evaluator can call wasmeval.${caller}`);
  for (const name in unknown) throw new TypeError(`wasmeval.${caller} has no option \`${name}\``);
  return [limitOf("fuel", fuel), limitOf("memory", memory)];
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function limitOf(name, value) {
  if (value === undefined) return undefined;
  if ((typeof value !== "number" && typeof value !== "bigint") || !(value >= 0)) {
    throw new TypeError(`\`${name}\` must be a number of 0 or more`);
  }
  return Math.min(Number(value), 2 ** 63);
}
