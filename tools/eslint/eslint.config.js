// Run from the root of the repository, which the paths here start from.
import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

const inBrowser = ["bridge/internal/front/explorer/static/**"];

export default defineConfig(
  js.configs.recommended,
  { ignores: inBrowser, languageOptions: { globals: globals.node } },
  // The browser tests pass functions that run in the page.
  { files: [...inBrowser, "test/browser/**"], languageOptions: { globals: globals.browser } },
  {
    files: ["**/*.ts"],
    extends: [typescript.configs.strict],
    rules: { "@typescript-eslint/explicit-function-return-type": "error" },
  },
);
