// The module "wasmeval": the same names as named exports and on its default export.
import * as api from "./api.js";

export * from "./api.js";
export default api;
