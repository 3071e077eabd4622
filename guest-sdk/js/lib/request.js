// Holds the inputs of the evaluation, which are set before an evaluator's top-level code runs.

/** @type {bigint} */
export let seed;
/** @type {Record<string, any>} */
export let params;
/** @type {string} */
export let split;

/** @param {{seed: number | bigint, params: Record<string, any>, split: string}} request */
export function setRequest(request) {
  ({ params, split } = request);
  seed = BigInt(request.seed);
}
