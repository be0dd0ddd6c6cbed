import type { Batch } from "./batch.js";
import type { Call } from "./call.js";
import type { Check } from "./check.js";

/** Enough to make the cost of a script call small, and few enough that Redis works while Node prepares the next. */
const KEYS_PER_BATCH = 32;
/** A write to a socket is dear, so two batches share one while Redis has more than a batch to go on with. */
const KEYS_PER_BUSY_FLUSH = 2 * KEYS_PER_BATCH;
/** Where a flush is shared out among servers, each share costs a write. */
const KEYS_PER_SHARDED_FLUSH = 3 * KEYS_PER_BATCH;
/** The many checks of a list merge into a few keys. */
const CHECKS_PER_FLUSH = 512;

/** Gathers calls so that they go out together, and checks with the same tag so that they share a script call. */
export class Outbox {
  /** The keys of the batches that it has filled, less those that their owner has heard are settled. */
  keysInFlight = 0;
  readonly #newBatch: (tag: string) => Batch;
  readonly #send: (calls: Call[]) => void;
  #calls: Call[] = [];
  #batches = new Map<string, Batch>();
  #keys = 0;
  #checks = 0;

  constructor(newBatch: (tag: string) => Batch, send: (calls: Call[]) => void) {
    this.#newBatch = newBatch;
    this.#send = send;
  }

  /** Resolves when the check is answered. */
  add(check: Check, tag: string): Promise<void> {
    let batch = this.#batches.get(tag);
    // One that has timed out before it was sent would give the check no answer.
    if (batch === undefined || batch.settled || batch.keyCount >= KEYS_PER_BATCH) {
      batch = this.#open(tag);
      this.#batches.set(tag, batch);
    }
    return this.#fill(batch, check);
  }

  /** The same, in a script call of its own. */
  addAlone(check: Check, tag: string): Promise<void> {
    return this.#fill(this.#open(tag), check);
  }

  addCall(call: Call): void {
    this.#calls.push(call);
  }

  flush(): void {
    const calls = this.#calls;
    if (calls.length === 0) return;
    this.#calls = [];
    this.#batches = new Map();
    this.#keys = this.#checks = 0;
    this.#send(calls);
  }

  #open(tag: string): Batch {
    const batch = this.#newBatch(tag);
    this.#calls.push(batch);
    return batch;
  }

  #fill(batch: Batch, check: Check): Promise<void> {
    const keysBefore = batch.keyCount;
    batch.add(check);
    const keys = batch.keyCount - keysBefore;
    this.keysInFlight += keys;
    this.#keys += keys;
    if (++this.#checks >= CHECKS_PER_FLUSH || this.#keys >= this.#keysPerFlush(batch)) this.flush();
    return batch.done;
  }

  #keysPerFlush({ mixesTags }: Batch): number {
    if (!mixesTags) return KEYS_PER_SHARDED_FLUSH;
    return this.keysInFlight - this.#keys > KEYS_PER_BATCH ? KEYS_PER_BUSY_FLUSH : KEYS_PER_BATCH;
  }
}
