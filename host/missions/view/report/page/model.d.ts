// What ../model.rs writes into the page, and what the page's parts are given.

type Kind = "baseline" | "keep" | "discard" | "failure";
type Unit = "plain" | "count" | "bytes" | "seconds";

interface Model {
  title: string;
  unverified: string | null;
  warnings: string[];
  segments: Segment[];
  columns: { key: string; label: string; unit: Unit; listed: boolean }[];
  rows: Row[];
}

interface Segment {
  number: number;
  about: string;
  metric: string;
  direction: "higher" | "lower";
  baseline: number | null;
  best: number | null;
  focus: [number, number] | null;
}

interface Row {
  number: number;
  segment: number;
  kind: Kind;
  status: string;
  score: number | null;
  best: number | null;
  parent: number | null;
  time: string | null;
  commit: string | null;
  description: string;
  reason: string;
  feedback: string;
  figures: Record<string, number | undefined>;
  diff: string | null;
}

/** One segment, as the reader has filtered it. */
interface View {
  model: Model;
  byNumber: Map<number, Row>;
  children: Map<number, Row[]>;
  segment: Segment;
  rows: Row[];
  matching: Set<Row>;
  selected: Row;
  /** The selected row's ancestors, the oldest first, and itself. */
  ancestry: Row[];
}

/** A row on a canvas. `off` is 1 above the scale and -1 below it. */
interface Mark {
  row: Row;
  x: number;
  y: number;
  off?: number;
}

type Select = (row: Row) => void;
