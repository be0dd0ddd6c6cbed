// Builds dist/esm and dist/cjs.
import { execFileSync } from "node:child_process";
import { chmodSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");
const compile = (...flags) =>
  execFileSync(process.execPath, [tsc, "-p", "tsconfig.build.json", ...flags], { stdio: "inherit" });

rmSync("dist", { recursive: true, force: true });
compile("--outDir", "dist/esm");
compile("--outDir", "dist/cjs", "--module", "commonjs", "--moduleResolution", "bundler");
writeFileSync("dist/cjs/package.json", '{ "type": "commonjs" }\n');
// The command runs from the ESM build.
rmSync("dist/cjs/cli", { recursive: true });
chmodSync("dist/esm/cli/main.js", 0o755);
