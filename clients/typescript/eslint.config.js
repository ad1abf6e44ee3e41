import js from "@eslint/js";
import typescript from "typescript-eslint";

const globals = ["AbortController", "AbortSignal", "Headers", "Response", "URL", "fetch", "process"];

export default [
  { ignores: ["dist"] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  {
    files: ["test/**", "components/*.js"],
    languageOptions: { globals: Object.fromEntries(globals.map((name) => [name, "readonly"])) },
  },
];
