// Draws the tree of which experiment started from which. Dead ends are only counted and not drawn, so a greedy search
// appears as one line and a population as a tree.
import { byId } from "./dom.js";
import { Plot } from "./plot.js";

/**
 * An experiment that is drawn in the tree.
 * @typedef {object} TreeNode
 * @property {Row} row
 * @property {TreeNode} [parent]
 * @property {TreeNode[]} childNodes
 * @property {number} depth The generation, which is the node's column.
 * @property {number} reach The greatest depth below the node. The path to the best experiment has the highest value.
 * @property {number} lane The node's vertical position.
 */

/**
 * Lays out the tree with a column for each generation. The path to the best is the top lane, and no lines cross.
 * @param {View} view
 */
function layOut({ rows, children, selected, segment }) {
  /** @type {Map<number | null, TreeNode>} */
  const shown = new Map();
  for (const row of rows) {
    const parent = shown.get(row.parent);
    const isDeadEnd = !children.has(row.number) && row.kind !== "keep" && row.kind !== "baseline";
    if (isDeadEnd && row !== selected) continue;
    const depth = parent ? parent.depth + 1 : 0;
    const reach = row.number === segment.best ? rows.length : depth;
    const node = { row, parent, childNodes: [], depth, reach, lane: 0 };
    parent?.childNodes.push(node);
    shown.set(row.number, node);
  }
  const all = [...shown.values()];
  for (const { parent, reach } of all.toReversed()) if (parent) parent.reach = Math.max(parent.reach, reach);

  /** The first free lane of each generation. @type {number[]} */
  const free = [];
  const waiting = all.filter((node) => !node.parent).sort((a, b) => a.reach - b.reach);
  for (let start; (start = waiting.pop()); ) {
    const line = [];
    for (let node = /** @type {TreeNode | undefined} */ (start); node; node = node.childNodes.at(-1)) {
      line.push(node);
      for (const other of node.childNodes.sort((a, b) => a.reach - b.reach).slice(0, -1)) waiting.push(other);
    }
    const lane = line.reduce((lowest, { depth }) => Math.max(lowest, free[depth] ?? 0), start.parent?.lane ?? 0);
    for (const node of line) [node.lane, free[node.depth]] = [lane, lane + 1];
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
    const position = (/** @type {TreeNode} */ node) => [28 + node.depth * run, 27 + node.lane * rise];
    const ancestry = new Set(view.ancestry);
    /** @param {TreeNode} node */
    const branchTo = (node) => {
      const [from, to] = [position(node.parent ?? node), position(node)];
      return node.parent ? [from, [from[0] + run * 0.4, from[1]], [from[0] + run * 0.6, to[1]], to] : [];
    };
    const chosen = all.filter((node) => ancestry.has(node.row)).flatMap(branchTo);
    for (const node of all) this.line(branchTo(node), "discard", Math.min(1, rise / 8 + 0.2));
    this.line(chosen, "chosen", 2);
    this.marks = all.map((node) => ({ row: node.row, x: position(node)[0], y: position(node)[1] }));
    this.drawMarks(view, Math.max(0.4, Math.min(1.1, run / 12, rise / 9)));
    // Draw the selected path again, because marks that touch each other would hide it.
    if (run < 8) this.line(chosen, "chosen", 2);
    this.ring(view.selected);

    const hasRoom = run >= 38 && rise >= 40;
    for (const node of hasRoom ? all : []) {
      const [x, y] = position(node);
      const deadEnds = (view.children.get(node.row.number)?.length ?? 0) - node.childNodes.length;
      this.label(`#${node.row.number}`, x, y - 17);
      if (deadEnds > 0) this.label(`+${deadEnds}`, x, y + 18);
    }
    byId("lineage-note").textContent =
      (view.model.unverified ? "Each run is taken to start from the keep before it. " : "") +
      (hasRoom ? "+N counts the children that led nowhere." : "Experiments that led nowhere are left out.");
  }
}

/** Returns the row that an arrow key leads to. @param {View} view @param {string} key @returns {Row | undefined} */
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
