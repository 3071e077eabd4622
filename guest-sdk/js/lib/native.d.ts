// The functions that the C files in engine/ give to this library.

declare const brand: unique symbol;
export type Instance = { [brand]: true };

type Limit = number | undefined;
type Cost = [fuel: number, memory: number];
type Printed = [stdout: string, stderr: string];

declare const native: {
  start(fuel: Limit, memory: Limit): Instance;
  call(instance: Instance, name: string, args: unknown[]): unknown;
  cost(instance: Instance): Cost;
  printed(instance: Instance): Printed;
  close(instance: Instance): void;
  run(stdin: Uint8Array, fuel: Limit, memory: Limit, ...args: string[]): [code: number, Printed, Cost];
  accept(): void;
  blame(kind: string, message: string): void;

  read(path: string, asText: true): string;
  read(path: string, asText: false): Uint8Array<ArrayBuffer>;
  write(path: string, data: string | Uint8Array): void;
  list(path: string): string[];
  kind(path: string): "file" | "folder" | undefined;
  hasPrinted(): boolean;

  /** Parses a module and all that it imports. */
  parseEntry(path: string): void;
  /** Runs that module, and returns its exports. */
  runEntry(): Record<string, unknown>;
  /** Runs every pending job, then unwraps `value` if it is a promise. */
  settle(value: unknown): unknown;

  reseed(): void;
  random(): number;
  /** The monotonic clock, in milliseconds. */
  now(): number;
  /** In a script, `exit` ends the request through the driver's `afterExit`, and not the instance. */
  setScript(isScript: boolean): void;
  exit(code: number): never;

  toUtf8(text: string): Uint8Array<ArrayBuffer>;
  fromUtf8(bytes: Uint8Array): string;
  clone<T>(value: T): T;
};
export default native;
