import { fork } from "node:child_process";
import { once } from "node:events";
import { defer } from "./cleanup.js";

/** A server in a process of its own, on the built package. `run` makes `count` calls at once and gives their codes. */
export async function startProcess(settings) {
  const child = fork("test/support/server-process.mjs", [JSON.stringify(settings)], { execArgv: [] });
  defer(() => child.kill("SIGKILL"));
  await once(child, "message");
  return {
    child,
    async run(source, count = 1) {
      child.send({ source, count });
      return (await once(child, "message"))[0];
    },
  };
}
