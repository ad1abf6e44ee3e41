// Builds dist/components from the source that the gateway serves as /faultgate.js.

import { copyFile, readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build, transform } from "esbuild";

const HERE = fileURLToPath(new URL(".", import.meta.url));
const SOURCE = join(HERE, "../../../crates/gateway/web/components");
const OUTPUT = join(HERE, "../dist/components");

/**
 * Puts each imported style sheet into the script, so that an application's bundler needs no loader for it.
 * A server that renders pages, or a test's imitation of the DOM, cannot make the sheet but can still import the script.
 * @type {import("esbuild").Plugin}
 */
const styleSheets = {
  name: "style-sheets",
  setup({ onLoad }) {
    onLoad({ filter: /\.css$/ }, async ({ path }) => {
      const { code } = await transform(await readFile(path, "utf8"), { loader: "css", minifyWhitespace: true });
      return {
        contents: `const sheet = globalThis.CSSStyleSheet && new CSSStyleSheet();
          sheet?.replaceSync?.(${JSON.stringify(code)});
          export default sheet;`,
      };
    });
  },
};

await build({
  absWorkingDir: SOURCE,
  entryPoints: ["index.js"],
  outdir: OUTPUT,
  bundle: true,
  format: "esm",
  target: "es2022",
  plugins: [styleSheets],
  // Only the gateway's copy has a use for its own URL, and some bundlers would put the path of the build there.
  define: { "import.meta.url": '""' },
});

await copyFile(join(SOURCE, "types.d.ts"), join(OUTPUT, "types.d.ts"));
for (const name of ["index.d.ts", "react.d.ts"]) {
  await copyFile(join(HERE, name), join(OUTPUT, name));
}
