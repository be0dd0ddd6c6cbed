// Installs a folder's locked dependencies (default: the project's), unless they are already there.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";

const cwd = process.argv[2] ?? ".";
const changedAt = (path) => statSync(join(cwd, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json") - 5000) {
  execSync("npm ci --include=dev --ignore-scripts", { cwd, stdio: "inherit" });
}
