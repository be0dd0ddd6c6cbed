// Runs the tests on the other versions that the package claims: npm run matrix [-- ioredis5 graphql17 valkey]
// Each runs in a scratch copy of the checkout, so that nothing here changes.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";

const run = (cwd, env, command, ...args) =>
  execFileSync(command, args, { cwd, env: { ...process.env, ...env }, stdio: ["ignore", "inherit", "inherit"] });
const swapIn = (copy, ...packages) =>
  run(copy, {}, "npm", "install", "--no-save", "--ignore-scripts", "--loglevel=error", ...packages);
const isOnPath = (command) => spawnSync(command, ["--version"]).status === 0;

/** Each prepares the copy, and gives jest's environment and arguments, or the reason why it cannot run. */
const SETUPS = {
  ioredis5(copy) {
    swapIn(copy, "ioredis@5.11");
    return {};
  },

  graphql17(copy, scratch) {
    swapIn(copy, "--legacy-peer-deps", "graphql@17.2");
    const node = `node-${process.platform === "darwin" && process.arch === "arm64" ? "bin-darwin" : process.platform}-${process.arch}`;
    run(scratch, {}, "npm", "install", "--prefix", scratch, "--loglevel=error", `${node}@22`);
    // Apollo's packages, NestJS and TypeGraphQL do not accept graphql 17.
    const without = ["example.test", "integrations/(apollo|federation|code-first)"];
    return {
      env: { PATH: join(scratch, "node_modules", node, "bin") + delimiter + process.env.PATH },
      args: ["--testNamePattern", "^(?!.*apollo)", "--testPathIgnorePatterns", ...without],
    };
  },

  valkey(_copy, scratch) {
    if (isOnPath("valkey-server")) return { env: { REDIS_SERVER: "valkey-server" } };
    const prefix = join(scratch, "valkey");
    const { status } = spawnSync("micromamba", ["create", "-y", "-p", prefix, "-c", "conda-forge", "valkey-server"]);
    if (status === 0) return { env: { REDIS_SERVER: join(prefix, "bin", "valkey-server") } };
    return { skipped: "valkey-server is not on PATH, and micromamba could not install it" };
  },
};

const outcomes = {};
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SETUPS)) {
  const scratch = mkdtempSync(join(tmpdir(), "graphql-throttle-"));
  try {
    const copy = join(scratch, "copy");
    cpSync(".", copy, { recursive: true, verbatimSymlinks: true, filter: (path) => !/^(\.git|bench)$/.test(path) });
    const { env = {}, args = [], skipped } = SETUPS[name](copy, scratch);
    if (!skipped) run(copy, env, "node", "node_modules/jest/bin/jest.js", ...args);
    outcomes[name] = skipped ? `not run: ${skipped}` : "passed";
  } catch (error) {
    outcomes[name] = `FAILED: ${error.message}`;
    process.exitCode = 1;
  } finally {
    rmSync(scratch, { recursive: true });
  }
}
console.log(outcomes);
