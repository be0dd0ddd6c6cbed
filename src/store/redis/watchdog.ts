export interface Watched {
  /** Set by the watchdog, on its own clock. */
  deadline: number;
  readonly done: Promise<void>;
  expire(cause: Error): void;
}

/**
 * Bounds every wait by `timeoutMs`, with one timer. That timer is also all that keeps the process alive for Redis:
 * the sockets do not.
 *
 * Its clock leaves out the time for which the event loop was blocked. After a long synchronous task the reply may be
 * lying unread in the socket, and a plain timer would declare a healthy Redis down.
 */
export class Watchdog {
  readonly #timeoutMs: number;
  readonly #tickMs: number;
  /** In order of deadline, since all get the same time. */
  readonly #watched = new Set<Watched>();
  #clock = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
    this.#tickMs = Math.max(1, Math.min(25, timeoutMs / 20));
  }

  watch(item: Watched): void {
    item.deadline = this.#clock + this.#timeoutMs;
    this.#watched.add(item);
    this.#timer ??= this.#start();
  }

  release(item: Watched): void {
    this.#watched.delete(item);
  }

  /** The time that the item is sure to be waited for. */
  msLeft(item: Watched): number {
    return Math.max(item.deadline - this.#clock - 3 * this.#tickMs, this.#tickMs);
  }

  /** Resolves once nothing that is being waited for now is left. */
  async drain(): Promise<void> {
    await Promise.all(Array.from(this.#watched, (item) => item.done));
    if (this.#watched.size === 0) this.#stop();
  }

  #start(): NodeJS.Timeout {
    let last = performance.now();
    return setInterval(() => {
      const now = performance.now();
      this.#clock += Math.min(now - last, this.#timeoutMs / 4);
      last = now;
      if (this.#watched.size === 0) return this.#stop();
      let cause: Error | undefined;
      for (const item of this.#watched) {
        // The next tick would be too late.
        if (item.deadline > this.#clock + 1.5 * this.#tickMs) break;
        this.#watched.delete(item);
        cause ??= new Error(`Redis did not answer within timeoutMs (${this.#timeoutMs} ms)`);
        item.expire(cause);
      }
    }, this.#tickMs);
  }

  #stop(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
