import { hash } from "node:crypto";
import { script } from "../../generated/script.js";
import type { Charge } from "../store.js";
import { Call } from "./call.js";
import type { Check } from "./check.js";
import { CheckList } from "./check-list.js";
import type { Link } from "./link.js";
import type { Words } from "./resp.js";
import type { Watchdog } from "./watchdog.js";
import { isLate, timeOf } from "./wire.js";

const SCRIPT_SHA = hash("sha1", script);

/** What batches need of their store. */
export interface BatchOwner {
  keyOf(charge: Charge): string;
  /** Hears of a check as soon as it is answered, with when the question was sent. */
  onAnswer(check: Check, sentAtMs: number): void;
  /** Hears that so many keys are no longer in flight. */
  onSettled(keys: number): void;
  /** Answers a check of a batch that was split. */
  rerun(check: Check, batch: Batch): Promise<void>;
}

/** A call of the script, for a list of checks. */
export class Batch extends Call {
  readonly #list = new CheckList();
  readonly #owner: BatchOwner;
  #sentAtMs = 0;
  #withSource = false;
  #wasLate = false;

  constructor(tag: string, watchdog: Watchdog, owner: BatchOwner) {
    super(tag, watchdog);
    this.#owner = owner;
  }

  get keyCount(): number {
    return this.#list.keys.length;
  }

  /** A check that is like one that is here already adds no keys. */
  add(check: Check): void {
    this.#list.add(check, this.#owner.keyOf);
  }

  wordsFor(link: Link): Words {
    const { keys } = this.#list;
    this.#sentAtMs = performance.now();
    const request = this.#list.encode(link.clock.at(this.#sentAtMs + this.watchdog.msLeft(this)));
    return [
      this.#withSource ? "eval" : "evalsha",
      this.#withSource ? script : SCRIPT_SHA,
      keys.length,
      ...keys,
      request,
    ];
  }

  answer(reply: Buffer, { clock }: Link): boolean {
    clock.read(timeOf(reply), this.#sentAtMs, performance.now());
    if (isLate(reply)) {
      // A slow way to Redis can make a batch late once, but would leave it no time to be late again.
      if (this.#wasLate) clock.catchUp(timeOf(reply), this.#sentAtMs);
      this.#wasLate = true;
      return false;
    }
    this.#list.answer(reply, (check) => this.#owner.onAnswer(check, this.#sentAtMs));
    this.settle();
    return true;
  }

  override recover(error: string): boolean {
    if (this.#withSource || !error.startsWith("NOSCRIPT")) return false;
    this.#withSource = true;
    return true;
  }

  override split(): boolean {
    const { checks, keys } = this.#list;
    if (!this.mixesTags && checks.length === 1 && keys.length === 1) return false;
    this.settle(Promise.all(checks.map((check) => this.#owner.rerun(check, this))));
    return true;
  }

  protected report(cause: Error): void {
    for (const check of this.#list.checks) check.fault = cause;
  }

  protected override settle(successors?: Promise<unknown>): void {
    super.settle(successors);
    this.#owner.onSettled(this.keyCount);
    this.#list.clear();
  }
}
