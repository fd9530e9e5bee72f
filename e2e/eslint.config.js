// Run from the repository's root, so that it covers the page's glue too.
import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default typescript.config(
  { ignores: ["e2e/test-results"] },
  js.configs.recommended,
  { files: ["{app,public}/**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["public/service-worker.js"], languageOptions: { globals: globals.serviceworker } },
  {
    files: ["e2e/*.ts"],
    extends: typescript.configs.recommendedTypeChecked,
    languageOptions: { parserOptions: { projectService: true } },
  },
);
