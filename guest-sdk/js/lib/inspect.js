// Shows any value on one line, for the console.

const MAX_DEPTH = 4;
const MAX_ITEMS = 100;

/**
 * @param {any} value
 * @param {object[]} parents
 * @returns {string}
 */
export function inspect(value, parents = []) {
  if (typeof value === "string") return `'${JSON.stringify(value).slice(1, -1).replaceAll('\\"', '"')}'`;
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return `[Function: ${value.name || "anonymous"}]`;
  if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : String(value);
  if (value instanceof Error || value instanceof RegExp) return String(value);
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (parents.includes(value)) return "[Circular]";

  const kind = value[Symbol.toStringTag] ?? Object.getPrototypeOf(value)?.constructor?.name ?? "Object";
  if (parents.length > MAX_DEPTH) return `[${kind}]`;
  const within = [...parents, value];
  const show = (/** @type {unknown} */ item) => inspect(item, within);

  if (Array.isArray(value)) return `[${list(value, show)}]`;
  if (value.BYTES_PER_ELEMENT) return `${kind} [${list(value, show)}]`;
  if (value instanceof Set) return `${kind} {${list([...value], show)}}`;
  if (value instanceof Map) return `${kind} {${list([...value], ([key, item]) => `${show(key)} => ${show(item)}`)}}`;
  const fields = list(Object.keys(value), (key) => `${/^[\w$]+$/.test(key) ? key : show(key)}: ${show(value[key])}`);
  return kind === "Object" ? `{${fields}}` : `${kind} {${fields}}`;
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} show
 */
function list(items, show) {
  const shown = Array.from(items.slice(0, MAX_ITEMS), (item) => show(item));
  if (items.length > MAX_ITEMS) shown.push(`... ${items.length - MAX_ITEMS} more`);
  return shown.length ? ` ${shown.join(", ")} ` : "";
}
