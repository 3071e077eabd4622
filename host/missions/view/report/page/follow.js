// Following without a server. A page may not fetch a file, but it may load itself in a frame, and that copy
// hands over its data.
import { byId, make } from "./dom.js";

const FRAME_NAME = "wasmeval-follow";
const PATIENCE = 30_000;

export const isCopy = window.name === FRAME_NAME && window.parent !== window;

/** Files have no origin to name, and no site can frame one. */
export function handOver() {
  const { dataset, textContent } = byId("data");
  const isNew = new URLSearchParams(location.search).get("have") !== dataset.revision;
  const message = { live: dataset.live, revision: dataset.revision, data: isNew ? textContent : null };
  window.parent.postMessage(message, location.protocol === "file:" ? "*" : location.origin);
}

/** @param {string} have @returns {Promise<{ live: string, revision: string, data: string | null } | null>} */
function readAgain(have) {
  const address = new URL(location.href);
  [address.hash, address.search] = ["", String(new URLSearchParams({ have, at: String(Date.now()) }))];
  const frame = /** @type {HTMLIFrameElement} */ (make("iframe", { name: FRAME_NAME, src: address.href, hidden: "" }));
  const done = new AbortController();
  return new Promise((resolve) => {
    const hear = (/** @type {MessageEvent} */ { source, data }) => source === frame.contentWindow && resolve(data);
    window.addEventListener("message", hear, { signal: done.signal });
    setTimeout(() => resolve(null), PATIENCE);
    document.body.append(frame);
  }).finally(() => {
    done.abort();
    frame.remove();
  });
}

/** @param {(model: Model) => void} update */
export async function follow(update) {
  let { live, revision = "" } = byId("data").dataset;
  if (live !== "true") return;
  byId("live").textContent = "Live";
  for (let pause = 1000; live === "true"; ) {
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden) continue;
    const started = performance.now();
    const copy = await readAgain(revision);
    const state = !copy ? "Cannot read the file" : copy.live === "true" ? "Live" : "No longer following";
    if (byId("live").textContent !== state) byId("live").textContent = state;
    if (!copy) continue;
    ({ live, revision } = copy);
    if (copy.data) update(JSON.parse(copy.data));
    // A large page must not take the machine from the run.
    pause = Math.max(1000, Math.min(PATIENCE, 9 * (performance.now() - started)));
  }
}
