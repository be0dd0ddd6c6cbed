import { setTimeout as sleep } from "node:timers/promises";
import { Action, type Charge, type Store } from "../store.js";
import { Backlog } from "./backlog.js";
import { runBanApart } from "./ban-apart.js";
import { Batch, type BatchOwner } from "./batch.js";
import { Check } from "./check.js";
import { Command } from "./command.js";
import { CrossSlot } from "./cross-slot.js";
import { keyNamer } from "./keys.js";
import { Outbox } from "./outbox.js";
import { RecentRefusals } from "./recent-refusals.js";
import type { Words } from "./resp.js";
import type { RedisTarget } from "./router.js";
import { SharedRouter } from "./shared-router.js";
import { ANY_TAG, tagFinder, tagNamed } from "./tags.js";
import { Watchdog } from "./watchdog.js";

/** A few milliseconds of Redis's time, which is the most that one check waits there for the others of this store. */
const MOST_KEYS_IN_FLIGHT = 512;
const CLOSED = "The limiter has been closed";
const RESOLVED = Promise.resolve();

/**
 * Counts in Redis. The checks made in one turn of the event loop go out together. When too many are in flight the rest
 * wait here, and their `timeoutMs` starts when they are sent.
 */
export class RedisStore implements Store {
  readonly #prefix: string;
  readonly #tagOf: (charge: Charge) => string;
  readonly #watchdog: Watchdog;
  readonly #backgroundWatchdog: Watchdog;
  readonly #shared: SharedRouter;
  readonly #outbox: Outbox;
  readonly #backlog = new Backlog();
  readonly #refusals = new RecentRefusals();
  readonly #tagByTag: CrossSlot;
  /** For a slot that is migrating, whose keys may be on two nodes. */
  readonly #keyByKey: CrossSlot;
  #checksAcrossSlots = 0;
  #turnWillEnd = false;
  #closed = false;

  constructor(target: RedisTarget, prefix: string, timeoutMs: number) {
    this.#prefix = (typeof target === "string" ? "" : (target.options.keyPrefix ?? "")) + prefix;
    const keyOf = keyNamer(this.#prefix);
    this.#tagOf = tagFinder(this.#prefix, keyOf);
    this.#watchdog = new Watchdog(timeoutMs);
    this.#backgroundWatchdog = new Watchdog(timeoutMs, true);
    this.#shared = SharedRouter.join(target, this.#prefix, timeoutMs, this.#drain);

    const owner: BatchOwner = {
      keyOf,
      onAnswer: this.#refusals.learn,
      onSettled: (keys) => this.#makeRoom(keys),
      rerun: (check, batch) => (batch.mixesTags ? this.#startByTag(check) : this.#startAcross(check, this.#keyByKey)),
    };
    const newBatch = (tag: string) => {
      this.#endTurnSoon();
      return new Batch(tag, this.#watchdog, owner);
    };
    this.#outbox = new Outbox(newBatch, (calls) => this.#shared.router.send(calls));
    this.#tagByTag = new CrossSlot(this.#tagOf, (step) => this.#outbox.add(step, this.#firstTag(step)));
    const sendAlone = (step: Check) => this.#outbox.addAlone(step, this.#firstTag(step));
    this.#keyByKey = new CrossSlot(keyOf, (step) => runBanApart(step, sendAlone));
  }

  run(action: Action, charges: readonly Charge[], calls = 1): Check {
    const check = new Check(action, charges, calls);
    if (action > Action.PEEK) this.#refusals.forget(charges);
    const refused = action === Action.SPEND ? this.#refusals.recall(charges) : undefined;
    if (this.#closed) check.fault = new Error(CLOSED);
    else if (refused !== undefined) check.counts = refused;
    else check.ready = this.#hasRoom && this.#backlog.isEmpty ? this.#start(check) : this.#defer(check);
    return check;
  }

  foresee(charges: readonly Charge[]): void {
    this.run(Action.PEEK, charges).foresees = true;
  }

  /**
   * Sends one command, at most once, along with the checks of this turn. Its keys are `<prefix>:1{<name>}<suffix>`, so
   * they are on one server. Text in the reply comes as Buffers. It rejects with the cause, within `timeoutMs`.
   *
   * In the `background` it does not keep the process alive, start an outage, or connect for a client that is lazy or
   * closed: it rejects then.
   */
  async send(
    name: string,
    suffixes: readonly string[],
    command: (keys: string[]) => Words,
    { background = false } = {},
  ): Promise<unknown> {
    if (this.#closed) throw new Error(CLOSED);
    if (background && this.#shared.isAsleep) throw new Error("The Redis client is not connected");
    const tag = tagNamed(this.#prefix, name);
    const words = command(suffixes.map((suffix) => tag + suffix));
    this.#endTurnSoon();
    const call = new Command(tag, background ? this.#backgroundWatchdog : this.#watchdog, words);
    this.#outbox.addCall(call);
    return call.reply();
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#drain();
    this.#shared.leave(this.#drain);
  }

  readonly #drain = async (): Promise<void> => {
    while (!this.#watchdog.isIdle || this.#turnWillEnd || this.#checksAcrossSlots > 0) await sleep(1);
    this.#watchdog.rest();
  };

  get #hasRoom(): boolean {
    return this.#outbox.keysInFlight < MOST_KEYS_IN_FLIGHT;
  }

  #start(check: Check): Promise<void> {
    return this.#shared.router.sharded ? this.#startByTag(check) : this.#outbox.add(check, ANY_TAG);
  }

  #startByTag(check: Check): Promise<void> {
    const tag = this.#firstTag(check);
    const isOneTag = check.charges.every((charge, index) => index === 0 || this.#tagOf(charge) === tag);
    return isOneTag ? this.#outbox.add(check, tag) : this.#startAcross(check, this.#tagByTag);
  }

  async #startAcross(check: Check, places: CrossSlot): Promise<void> {
    const startedAtMs = performance.now();
    this.#checksAcrossSlots++;
    await places.run(check);
    this.#checksAcrossSlots--;
    this.#refusals.learn(check, startedAtMs);
  }

  #firstTag(check: Check): string {
    return this.#tagOf(check.charges[0] as Charge);
  }

  #defer(check: Check): Promise<void> {
    this.#endTurnSoon();
    return this.#backlog.add(check);
  }

  #makeRoom(keys: number): void {
    this.#outbox.keysInFlight -= keys;
    if (!this.#backlog.isEmpty) this.#endTurnSoon();
  }

  #endTurnSoon(): void {
    if (this.#turnWillEnd) return;
    this.#turnWillEnd = true;
    // With nothing out, Redis would only sit idle until the event loop got to its immediates. A tick that is asked for
    // in a promise job comes after all the other promise jobs, and so after the checks that they make.
    if (this.#watchdog.isIdle) void RESOLVED.then(this.#endTurnOnNextTick);
    else setImmediate(this.#endTurn);
  }

  readonly #endTurnOnNextTick = (): void => process.nextTick(this.#endTurn);

  readonly #endTurn = (): void => {
    this.#backlog.endTurn();
    while (this.#hasRoom && !this.#backlog.isEmpty) {
      const { check, resolve } = this.#backlog.take();
      void this.#start(check).then(resolve);
    }
    this.#turnWillEnd = false;
    this.#outbox.flush();
  };
}
