// Checks the package as users get it: from the packed tarball and from a git URL, in folders outside the checkout.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const scratch = mkdtempSync(join(tmpdir(), "graphql-throttle-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));
const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, stdio: ["ignore", "inherit", "inherit"] });

const LOADERS = {
  "use.cjs": "const load = async (name) => require(name);",
  "use.mjs": `import { createRequire } from "node:module";
    const [require, load] = [createRequire(import.meta.url), (name) => import(name)];`,
};
const PROGRAM = `(async () => {
  const assert = require("node:assert");
  const { buildSchema, graphql } = await load("graphql");
  const { createLimiter, directiveTypeDefs } = await load("graphql-throttle");
  const limiter = createLimiter();
  const schema = limiter.apply(buildSchema(directiveTypeDefs + "type Query { a: Int @cooldown }"));
  const { data, errors } = await graphql({ schema, source: "{ a b: a }", rootValue: { a: 1 }, contextValue: { userId: 1 } });
  assert.deepEqual([data.a, data.b, errors[0].extensions.code], [1, null, "RATE_LIMITED"]);

  // The plugins are required, so from ESM this also shows that the two builds work together.
  await require("graphql-throttle/apollo").apolloPlugin(limiter).serverWillStart({ schema });
  (await load("graphql-throttle/yoga")).yogaPlugin(limiter).onSchemaChange({ schema });
  assert.deepEqual(Object.keys(require.cache).filter((path) => /ioredis|@apollo|@opentelemetry/.test(path)), []);
  assert.equal(require("node:fs").readFileSync(require.resolve("graphql-throttle/directives.graphql"), "utf8"), directiveTypeDefs);
})();`;

run(".", "npm", "pack", "--silent", "--pack-destination", scratch);
const tarball = join(scratch, `graphql-throttle-${process.env.npm_package_version}.tgz`);
run(".", "npx", "publint", "--strict", tarball);
run(".", "npx", "attw", tarball, "--format", "ascii", "--exclude-entrypoints", "directives.graphql");

for (const source of [tarball, `git+${pathToFileURL(".")}`]) {
  const app = mkdtempSync(join(scratch, "app-"));
  writeFileSync(join(app, "package.json"), "{}");
  run(app, "npm", "install", "--engine-strict", "--loglevel=error", source, "graphql@16");
  for (const [name, loader] of Object.entries(LOADERS)) {
    writeFileSync(join(app, name), loader + PROGRAM);
    run(app, process.execPath, name);
  }
  writeFileSync(join(app, "schema.graphql"), "type Query { a: Int @cooldown }");
  run(app, "npx", "--no", "graphql-throttle", "check", "schema.graphql");
  console.log(`Limits a field from ESM and CJS, installed from ${source}`);
}
