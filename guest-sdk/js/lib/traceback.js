// Words an exception for the guest's author: what it is, then where in their own files it arose.
import { BUILT_IN } from "./imports.js";
import { inspect } from "./inspect.js";

const MAX_CAUSES = 5;

const AS_MODULE = "guests are ES modules, so use `import` and `export`";

/** Advice for globals of other platforms. */
const MISSING = new Map([
  ["require", AS_MODULE],
  ["module", AS_MODULE],
  ["exports", AS_MODULE],
  ["__dirname", "use import.meta.dirname"],
  ["Buffer", "use Uint8Array, TextEncoder and TextDecoder"],
  ["fetch", "the sandbox has no network"],
  ["setTimeout", "the sandbox has no timers"],
]);

/**
 * @param {unknown} error
 * @returns {string}
 */
export function describe(error, causes = 0) {
  if (!(error instanceof Error)) return `Uncaught ${inspect(error)}`;
  const lines = [`${error.name}: ${explain(String(error.message))}`, ...ownFrames(error)];
  if (error.cause !== undefined && causes < MAX_CAUSES) lines.push(`Caused by ${describe(error.cause, causes + 1)}`);
  return lines.join("\n");
}

/** @param {Error} error */
function ownFrames(error) {
  const frames = String(error.stack ?? "").split("\n");
  return frames.filter((frame) => frame.startsWith("    at ") && !/[( ](\/runtime\/|native\))/.test(frame));
}

/** @param {string} message */
function explain(message) {
  for (const [name, path] of BUILT_IN) {
    if (message.endsWith(`in module '${path}'`)) return message.replace(`module '${path}'`, `the sandbox's "${name}"`);
  }
  const advice = MISSING.get(message.replace(/ is not defined$/, ""));
  return advice && message.endsWith("defined") ? `${message}; ${advice}` : message;
}
