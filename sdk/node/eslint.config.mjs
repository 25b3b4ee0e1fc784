import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: ["error", "smart"], "prefer-const": "error" } },
  { files: ["**/*.js"], languageOptions: { sourceType: "commonjs" }, rules: { strict: "error" } },
];
