// Lists all that a guest can import from "wasmeval".
export { CandidateError, close, cost, printed, run, start } from "./candidate.js";
export { params, seed, split } from "./request.js";
