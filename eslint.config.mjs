import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build*/", ".cache/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { ignores: ["api/console/**"], languageOptions: { globals: globals.node } },
  { files: ["api/console/*.js"], languageOptions: { globals: globals.browser } },
];
