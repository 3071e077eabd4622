// Who came from whom. Dead ends are only counted, so a greedy search is one line and a population is a tree.
import { byId } from "./dom.js";
import { Plot } from "./plot.js";

/** @typedef {{ row: Row, parent?: Twig, twigs: Twig[], depth: number, reach: number, lane: number }} Twig */

/** Each generation is a column. The line to the best is the top lane, and no two lines cross. @param {View} view */
function layOut({ rows, children, selected, segment }) {
  /** @type {Map<number | null, Twig>} */
  const shown = new Map();
  for (const row of rows) {
    const parent = shown.get(row.parent);
    const isDeadEnd = !children.has(row.number) && row.kind !== "keep" && row.kind !== "baseline";
    if (isDeadEnd && row !== selected) continue;
    const depth = parent ? parent.depth + 1 : 0;
    const twig = { row, parent, twigs: [], depth, reach: row.number === segment.best ? rows.length : depth, lane: 0 };
    parent?.twigs.push(twig);
    shown.set(row.number, twig);
  }
  const all = [...shown.values()];
  for (const { parent, reach } of all.toReversed()) if (parent) parent.reach = Math.max(parent.reach, reach);

  /** The first free lane of each generation. @type {number[]} */
  const free = [];
  const waiting = all.filter((twig) => !twig.parent).sort((a, b) => a.reach - b.reach);
  for (let start; (start = waiting.pop()); ) {
    const line = [];
    for (let twig = /** @type {Twig | undefined} */ (start); twig; twig = twig.twigs.at(-1)) {
      line.push(twig);
      for (const other of twig.twigs.sort((a, b) => a.reach - b.reach).slice(0, -1)) waiting.push(other);
    }
    const lane = line.reduce((lowest, { depth }) => Math.max(lowest, free[depth] ?? 0), start.parent?.lane ?? 0);
    for (const twig of line) [twig.lane, free[twig.depth]] = [lane, lane + 1];
  }
  return { all, generations: free.length, lanes: free.reduce((a, b) => Math.max(a, b), 1) };
}

export class Lineage extends Plot {
  /** @param {View} view */
  draw(view) {
    const { all, generations, lanes } = layOut(view);
    const rise = Math.min(46, 300 / lanes);
    this.canvas.style.height = `${Math.round(54 + rise * (lanes - 1))}px`;
    const run = Math.min(140, (this.begin().width - 56) / Math.max(1, generations - 1));
    const place = (/** @type {Twig} */ twig) => [28 + twig.depth * run, 27 + twig.lane * rise];
    const ancestry = new Set(view.ancestry);
    /** @param {Twig} twig */
    const branchTo = (twig) => {
      const [from, to] = [place(twig.parent ?? twig), place(twig)];
      return twig.parent ? [from, [from[0] + run * 0.4, from[1]], [from[0] + run * 0.6, to[1]], to] : [];
    };
    const chosen = all.filter((twig) => ancestry.has(twig.row)).flatMap(branchTo);
    for (const twig of all) this.line(branchTo(twig), "discard", Math.min(1, rise / 8 + 0.2));
    this.line(chosen, "chosen", 2);
    this.marks = all.map((twig) => ({ row: twig.row, x: place(twig)[0], y: place(twig)[1] }));
    this.drawMarks(view, Math.max(0.4, Math.min(1.1, run / 12, rise / 9)));
    // Marks that touch would hide it.
    if (run < 8) this.line(chosen, "chosen", 2);
    this.ring(view.selected);

    const hasRoom = run >= 38 && rise >= 40;
    for (const twig of hasRoom ? all : []) {
      const [x, y] = place(twig);
      const deadEnds = (view.children.get(twig.row.number)?.length ?? 0) - twig.twigs.length;
      this.label(`#${twig.row.number}`, x, y - 17);
      if (deadEnds > 0) this.label(`+${deadEnds}`, x, y + 18);
    }
    byId("lineage-note").textContent =
      (view.model.unverified ? "Each run is taken to start from the keep before it. " : "") +
      (hasRoom ? "+N counts the children that led nowhere." : "Experiments that led nowhere are left out.");
  }
}

/** The row that an arrow key leads to. @param {View} view @param {string} key @returns {Row | undefined} */
export function relative({ selected, ancestry, children }, key) {
  const parent = ancestry.at(-2);
  const siblings = (parent && children.get(parent.number)) ?? [];
  const own = children.get(selected.number) ?? [];
  return {
    ArrowLeft: parent,
    ArrowRight: own.find((row) => row.kind === "keep") ?? own.find((row) => children.has(row.number)) ?? own[0],
    ArrowUp: siblings[siblings.indexOf(selected) - 1],
    ArrowDown: siblings[siblings.indexOf(selected) + 1],
  }[key];
}
