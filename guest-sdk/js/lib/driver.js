// Answers the host's requests, in whichever role the guest plays. The C side calls these exports.
import { CandidateError, assignBlame, start } from "./candidate.js";
import { startClock } from "./globals.js";
import { allowImports } from "./imports.js";
import native from "./native.js";
import process from "./process.js";
import { contextOf } from "./proposal.js";
import { setRequest } from "./request.js";
import { describe } from "./traceback.js";

export { standIn, toBigInt, untag } from "./crossing.js";
export { resolve } from "./imports.js";

let entry = "";
let isEvaluator = false;

/** @type {Record<string, unknown> | undefined} */
let exported;

/** @type {{error: unknown} | undefined} Why the entry did not parse or run, for every later request. */
let broken;

/** @type {Map<Promise<unknown>, unknown>} Promises that failed with nothing waiting for them. */
const rejections = new Map();

/** @type {Record<string, (input: any) => unknown>} */
const commands = {
  load(guest) {
    entry = guest.entry;
    process.argv.push(entry);
    native.reseed();
    startClock();
    allowImports(guest.sources);
    try {
      native.parseEntry(entry);
    } catch (error) {
      broken = { error };
    }
  },

  evaluate(request) {
    isEvaluator = true;
    setRequest(request);
    native.setScript(true);
    exported = runEntry();
    native.setScript(false);
    // Null sends the host to what was printed, so only a module that exports nothing may give it.
    if (!Object.keys(exported).length && native.hasPrinted()) return afterExit(Number(process.exitCode ?? 0));
    const verdict = finish(exportedFunction("evaluate")(start()));
    return typeof verdict === "boolean" ? { pass: verdict } : (verdict ?? String(verdict));
  },

  propose(input) {
    const context = contextOf(input);
    return finish(exportedFunction("propose")(context));
  },

  main(args) {
    native.setScript(true);
    process.argv.push(...args);
    try {
      runEntry();
      return Number(process.exitCode ?? 0) | 0;
    } catch (error) {
      // The host tells a spent limit from a bad exit only if the request fails.
      if (error === null || (error instanceof Error && error.message === "out of memory")) throw error;
      process.stderr.write(`${describe(error)}\n`);
      return 1;
    }
  },
};

/**
 * @param {string} command
 * @param {unknown} input
 */
export function control(command, input) {
  return commands[command](input);
}

/**
 * @param {string} name
 * @param {unknown[]} args
 */
export function call(name, args) {
  return finish(exportedFunction(name)(...args));
}

/**
 * What a request returns whose script has ended.
 * @param {number} code
 */
export function afterExit(code) {
  if (!isEvaluator) return code;
  if (code) throw new Error(`exited with code ${code}`);
  return null;
}

/**
 * The message for a request that failed.
 * @param {unknown} error
 */
export function report(error) {
  rejections.clear();
  if (isEvaluator) assignBlame(error);
  return describe(error).toWellFormed();
}

/**
 * @param {string} kind
 * @param {string} message
 */
export function throwFailure(kind, message) {
  throw new CandidateError(kind, message);
}

/**
 * @param {string} name
 * @param {Error | null} reason QuickJS throws null when it has no memory for an error.
 */
export function throwBadReply(name, reason) {
  // Without an `accept`, the host blames the candidate for a limit that its reply made us hit.
  const kind = reason === null || reason.message === "out of memory" ? "out_of_memory" : "error";
  const error = new CandidateError(kind, `bad reply from \`${name}\`: ${reason?.message ?? "out of memory"}`);
  assignBlame(error);
  throw error;
}

/**
 * @param {Promise<unknown>} promise
 * @param {unknown} reason
 * @param {boolean} isHandled
 */
export function trackRejection(promise, reason, isHandled) {
  if (isHandled) rejections.delete(promise);
  else rejections.set(promise, reason);
}

/**
 * Waits for all that a guest has begun. A failure that nothing awaited must not pass for success.
 * @param {unknown} result
 */
function finish(result) {
  const value = native.settle(result);
  if (rejections.size) throw rejections.values().next().value;
  return value;
}

function runEntry() {
  if (broken) throw broken.error;
  try {
    const exports = native.runEntry();
    finish(undefined);
    return exports;
  } catch (error) {
    broken = { error };
    throw error;
  }
}

/** @param {string} name */
function exportedFunction(name) {
  const found = (exported ??= runEntry())[name];
  if (typeof found === "function") return found;
  const others = Object.keys(exported).filter((key) => typeof exported?.[key] === "function");
  const advice = others.length ? `it has ${others.join(", ")}` : `write \`export function ${name}(...)\``;
  throw new TypeError(`${entry} exports no function \`${name}\`; ${advice}`);
}
