// The lints for all JavaScript in the repository, which scripts/lint-js runs.
import { createRequire } from "node:module";

// Unlike `import`, this honours NODE_PATH, so the tools can live outside the checkout.
const { configs } = createRequire(import.meta.url)("@eslint/js");

const globals = ["console", "performance", "process", "structuredClone", "TextDecoder", "TextEncoder"];

export default [
  configs.recommended,
  {
    languageOptions: { globals: Object.fromEntries(globals.map((name) => [name, "readonly"])) },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error", "max-len": ["error", 120] },
  },
  // tsc finds unknown names in the page, and knows the browser's.
  { files: ["host/missions/view/report/page/*.js"], rules: { "no-undef": "off" } },
];
