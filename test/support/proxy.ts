import { once } from "node:events";
import { connect, createServer } from "node:net";
import { freePort, HOST } from "./servers.js";

/**
 * A TCP proxy to a loopback port. Its `mode` is "pass", "silent" (nothing gets through) or "lose-reply" (the next reply
 * is dropped with its connection). `delayMs` holds back what goes to the server.
 */
export async function startProxy(targetPort, delayMs = 0) {
  const sockets = new Set();
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: HOST, port: targetPort, noDelay: true });
    // Bytes have gone missing from this connection, so nothing may follow them.
    let broken = false;
    const forward = (to, data, delay) => {
      broken ||= proxy.mode === "silent";
      if (broken) return;
      if (delay > 0) setTimeout(() => to.write(data), delay);
      else to.write(data);
    };
    near.on("data", (data) => forward(far, data, delayMs));
    far.on("data", (data) => {
      if (proxy.mode !== "lose-reply") return forward(near, data, 0);
      proxy.mode = "pass";
      near.destroy();
    });
    for (const socket of [near, far]) {
      sockets.add(socket);
      socket
        .on("error", () => {})
        .on("close", () => {
          sockets.delete(socket);
          near.destroy();
          far.destroy();
        });
    }
  });
  const port = await freePort();
  await once(server.listen(port, HOST), "listening");

  const proxy = {
    mode: "pass",
    port,
    url: `redis://${HOST}:${port}`,
    cut() {
      for (const socket of sockets) socket.destroy();
    },
    async stop() {
      proxy.cut();
      await new Promise((resolve) => server.close(resolve));
    },
  };
  return proxy;
}
