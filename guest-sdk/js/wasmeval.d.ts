// The types of the module "wasmeval", and of what JavaScript guests are given and return.

declare module "wasmeval" {
  /** A running copy of the candidate. Its properties are the candidate's functions. */
  export type Candidate = Record<string, (...args: any[]) => any>;

  /** Limits for one instance. They can only tighten those of the evaluation. */
  export interface Limits {
    /** Fuel for the instance's whole life. */
    fuel?: number;
    /** Bytes of memory. */
    memory?: number;
  }

  /** What an instance has used so far. Both figures repeat exactly. */
  export interface Cost {
    /** All of its own work, top-level code included. After a trap, its whole limit. */
    fuel: number;
    /** The bytes that it holds, which is also the peak. */
    memory: number;
  }

  /** What an instance printed. Each stream keeps its first and last 16 KiB. */
  export interface Printed {
    stdout: string;
    stderr: string;
  }

  /** How a run ended. Any code is an ordinary end, and `stdout` is whole. */
  export interface Exit extends Printed {
    code: number;
    cost: Cost;
  }

  /** What `evaluate` returns, unless it returns only `pass`. Further keys are logged. */
  export interface Verdict {
    pass: boolean;
    /** It must be finite, as must each metric. */
    score?: number;
    metrics?: Record<string, number>;
    /** Advice for whoever writes the next candidate. */
    feedback?: string;
    [further: string]: unknown;
  }

  /** An entry of a mission's log. */
  export interface Experiment {
    number: number;
    description: string;
    decision: string;
    reason: string;
    outcome: string;
    pass: boolean;
    score?: number;
    metrics: Record<string, number>;
    feedback: string;
  }

  /** What `propose` is given. */
  export interface Context {
    /** The parent's files in scope, by path. One that is not UTF-8 is given as bytes. */
    files: Record<string, string | Uint8Array>;
    /** The mission's `[mutator.params]`. */
    params: Record<string, any>;
    /** The text of `mission.md`. */
    goal: string;
    direction: "higher" | "lower";
    /** The number of this experiment in its run, counted from 1. */
    iteration: number;
    /** New for each experiment. `Math.random` already follows from it. */
    seed: bigint;
    /** The candidate to improve. */
    parent: Experiment;
    /** The latest experiments, at most 20 and the oldest first. */
    history: Experiment[];
  }

  /** What `propose` returns. */
  export interface Proposal {
    description: string;
    /** For each path that changes, its whole new contents, or null to delete it. */
    files: Record<string, string | Uint8Array | null>;
  }

  /** The evaluation's seed, of up to 128 bits. `Math.random` already follows from it. */
  export const seed: bigint;

  /** The mission's `[params]`, and every `--param`. */
  export const params: Record<string, any>;

  /** Which data is being judged: "search", or "holdout" for data that a search never sees. */
  export const split: string;

  /** Makes an instance that shares nothing with any other. At most 64 may be alive at once. */
  export function start(limits?: Limits): Candidate;

  export function cost(candidate: Candidate): Cost;

  export function printed(candidate: Candidate): Printed;

  /** Frees an instance now. One that nothing refers to is freed by itself. */
  export function close(candidate: Candidate): void;

  /** Runs a script or a command from start to end in a fresh instance. */
  export function run(args?: string[], options?: Limits & { stdin?: string | Uint8Array }): Exit;

  /** The candidate's failure. If the evaluator does not catch it, the candidate is blamed. */
  export class CandidateError extends Error {
    constructor(kind: string, message: string);
    /** "error", "trap", "out_of_fuel", "out_of_memory" or "invalid_guest". Treat others as "error". */
    kind: string;
  }

  const wasmeval: {
    readonly seed: typeof seed;
    readonly params: typeof params;
    readonly split: typeof split;
    start: typeof start;
    cost: typeof cost;
    printed: typeof printed;
    close: typeof close;
    run: typeof run;
    CandidateError: typeof CandidateError;
  };
  export default wasmeval;
}
