// Adds the globals that QuickJS lacks, and replaces those that the snapshot would freeze.
import console from "./console.js";
import native from "./native.js";
import process from "./process.js";
import { TextDecoder, TextEncoder } from "./text.js";
// Imported only so that they are in the snapshot.
import "./fs.js";
import "./wasmeval.js";

let started = 0;

const performance = { now: () => native.now() - started };

export function startClock() {
  started = native.now();
}

const globals = { console, performance, process, structuredClone: native.clone, TextDecoder, TextEncoder };
for (const [name, value] of Object.entries(globals)) {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}
Math.random = native.random;
// The library's own frames are left out of a traceback, but count towards this.
Object.assign(Error, { stackTraceLimit: 24 });
