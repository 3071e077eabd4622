// Checks the candidate's `sort`, and scores it by the fuel that it burns.

import wasmeval from "wasmeval";

export function evaluate(candidate) {
  for (const length of [0, 1, 10, 500]) {
    // These follow from the mission's seed, which the candidate never sees.
    const numbers = Array.from({ length }, () => Math.floor(Math.random() * 1000));
    const expected = [...numbers].sort((a, b) => a - b);
    if (JSON.stringify(candidate.sort(numbers)) !== JSON.stringify(expected)) {
      return { pass: false, feedback: `A list of ${length} numbers came back wrong.` };
    }
  }
  return { pass: true, score: wasmeval.cost(candidate).fuel };
}
