// Keeps a live page up to date without a server. A page may not fetch a local file, but it may load itself in a hidden
// frame, and the copy in that frame posts its data to the parent.
import { byId, make } from "./dom.js";

const FRAME_NAME = "wasmeval-follow";
const MAX_WAIT_MS = 30_000;

/** Whether this page is the hidden copy that a live page has loaded. */
export const isCopy = window.name === FRAME_NAME && window.parent !== window;

/**
 * Posts this copy's data to the parent page. A local file has no origin, so the message goes to "*", which is safe
 * because no website can frame a local file.
 */
export function sendToParent() {
  const { dataset, textContent } = byId("data");
  const isNew = new URLSearchParams(location.search).get("have") !== dataset.revision;
  const message = { live: dataset.live, revision: dataset.revision, data: isNew ? textContent : null };
  window.parent.postMessage(message, location.protocol === "file:" ? "*" : location.origin);
}

/**
 * Reloads the file in a frame. The result has data only if its revision differs from `have`.
 * @param {string} have
 * @returns {Promise<{ live: string, revision: string, data: string | null } | null>}
 */
function readAgain(have) {
  const address = new URL(location.href);
  [address.hash, address.search] = ["", String(new URLSearchParams({ have, at: String(Date.now()) }))];
  const frame = /** @type {HTMLIFrameElement} */ (make("iframe", { name: FRAME_NAME, src: address.href, hidden: "" }));
  const done = new AbortController();
  return new Promise((resolve) => {
    const listen = (/** @type {MessageEvent} */ { source, data }) => source === frame.contentWindow && resolve(data);
    window.addEventListener("message", listen, { signal: done.signal });
    setTimeout(() => resolve(null), MAX_WAIT_MS);
    document.body.append(frame);
  }).finally(() => {
    done.abort();
    frame.remove();
  });
}

/** Calls `update` with each new version of the data while the page is live. @param {(model: Model) => void} update */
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
    // A slow reload lengthens the pause, so that a large page leaves the processor to the run.
    pause = Math.max(1000, Math.min(MAX_WAIT_MS, 9 * (performance.now() - started)));
  }
}
