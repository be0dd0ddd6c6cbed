// A proxy that delays Redis by 2 ms. It has a process of its own, like a network.
import { startProxy } from "../test/support/proxy.ts";

process.send((await startProxy(Number(process.argv[2]), 2)).port);
process.on("disconnect", () => process.exit());
