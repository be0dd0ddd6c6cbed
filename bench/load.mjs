import { once } from "node:events";
import { connect } from "node:net";

/** Keeps `inFlight` calls going for `ms`. `call(lane)` gives a result or a promise of one, and `verify` judges it. */
export async function drive(inFlight, ms, call, verify) {
  const latencies = [];
  const started = performance.now();
  let [ops, stopped] = [0, false];
  // Reading the clock is a real part of the fastest calls, so those are sampled.
  let every = 1;
  async function lane(_, index) {
    for (let turn = index; !stopped; turn++) {
      if (turn % every !== 0) {
        verify(await call(index));
      } else {
        const before = performance.now();
        verify(await call(index));
        const after = performance.now();
        if (latencies.push(after - before) === 1000) every = 16;
        stopped ||= after - started >= ms;
      }
      ops++;
    }
  }
  await Promise.all(Array.from({ length: inFlight }, lane));
  return { ops, seconds: (performance.now() - started) / 1000, latencies };
}

/**
 * A keep-alive HTTP client that costs next to nothing, since it shares the machine with the server and Redis. It
 * relies on every answer being the expected one: `ask` resolves to the response once the body's end has come.
 */
export async function httpLane(port, query) {
  const socket = connect({ host: "127.0.0.1", port, noDelay: true }).setEncoding("latin1");
  await once(socket, "connect");
  const body = JSON.stringify({ query });
  const head = `POST /graphql HTTP/1.1\r\nhost: bench\r\nx-forwarded-for: 203.0.113.${socket.localPort % 256}\r\ncontent-type: application/json\r\ncontent-length: ${body.length}`;
  let [received, answer] = ["", undefined];
  socket.on("data", (text) => {
    received += text;
    if (!/\}\s*(0\r\n\r\n)?$/.test(received.slice(-12))) return;
    answer(received);
    received = "";
  });
  return {
    ask: (user) =>
      new Promise((resolve) => {
        answer = resolve;
        socket.write(`${head}\r\nx-user: ${user}\r\n\r\n${body}`);
      }),
    close: () => socket.destroy(),
  };
}
