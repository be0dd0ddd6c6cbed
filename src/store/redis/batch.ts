import { Action, type Charge, type Check, isSameCharge, UNSPENT } from "../store.js";
import type { Watchdog, Watched } from "./watchdog.js";

// The sizes of RECORD and ANSWER in throttle.lua, which come after one double each way.
const HEAD = 8;
const RECORD = 36;
const ANSWER = 40;

/** Calls that make the same check. Redis is told how many, and says how many of them fit. */
class Entry {
  // No literal, for the reason given at `Call`.
  readonly checks = new Array(1) as [Check, ...Check[]];

  /** `earlier` is the entry before this one whose first charge has the same subject. */
  constructor(
    check: Check,
    readonly earlier: Entry | undefined,
  ) {
    this.checks[0] = check;
  }
}

/** Hears of each entry's last check as soon as it is answered, with when the question was sent. */
export type AnswerListener = (check: Check, sentAtMs: number) => void;

/** The checks that go out as one script call, all with keys in one slot. */
export class Batch implements Watched {
  readonly keys: string[] = [];
  readonly done: Promise<void>;
  deadline = 0;
  settled = false;
  sentAtMs = 0;
  redirections = 0;
  /** Set by the connection that holds the batch, which a timeout condemns. */
  onTimeout: ((cause: Error) => void) | undefined;

  readonly #entries: Entry[] = [];
  /** The last entry for each subject. It is made for the second entry, which many batches never have. */
  #latest: Map<string, Entry> | undefined;
  readonly #watchdog: Watchdog;
  readonly #onAnswer: AnswerListener;
  #resolve!: () => void;

  constructor(
    readonly slot: number,
    watchdog: Watchdog,
    onAnswer: AnswerListener,
  ) {
    this.#watchdog = watchdog;
    this.#onAnswer = onAnswer;
    this.done = new Promise((resolve) => {
      this.#resolve = resolve;
    });
    watchdog.watch(this);
  }

  /** Adds the check to the last one on the same count, if they are alike. Costs are thus paid in the order asked. */
  merge(check: Check): boolean {
    const { action, charges } = check;
    if (action !== Action.SPEND) return false;
    const first = charges[0] as Charge;
    let entry = this.#latestFor(first.subject);
    while (entry !== undefined && entry.checks[0].charges[0]?.budget !== first.budget) entry = entry.earlier;
    if (entry === undefined) return false;
    const [model] = entry.checks;
    if (model.action !== action || model.charges.length !== charges.length) return false;
    for (let i = 0; i < charges.length; i++) {
      if (!isSameCharge(charges[i] as Charge, model.charges[i] as Charge)) return false;
    }
    entry.checks.push(check);
    return true;
  }

  add(check: Check, keyOf: (charge: Charge) => string): void {
    const { subject } = check.charges[0] as Charge;
    const entry = new Entry(check, this.#latestFor(subject));
    if (this.#entries.length > 0) this.#latest ??= new Map();
    this.#latest?.set(subject, entry);
    this.#entries.push(entry);
    for (const charge of check.charges) this.keys.push(keyOf(charge));
  }

  #latestFor(subject: string): Entry | undefined {
    const first = this.#entries[0];
    return this.#latest?.get(subject) ?? (first?.checks[0].charges[0]?.subject === subject ? first : undefined);
  }

  /** The script's argument. `deadlineUs` is on Redis's clock. */
  encode(deadlineUs: number): Buffer {
    const request = Buffer.allocUnsafe(HEAD + this.keys.length * RECORD);
    request.writeDoubleLE(deadlineUs, 0);
    let at = HEAD;
    for (const { checks } of this.#entries) {
      const { action, charges } = checks[0];
      for (const charge of charges) {
        request[at] = action;
        request[at + 1] = charges.length;
        request[at + 2] = charge.budget.algorithm;
        request[at + 3] = charge.shadow ? 1 : 0;
        request.writeUInt32LE(checks.length, at + 4);
        request.writeUInt32LE(charge.permits, at + 8);
        request.writeUInt32LE(charge.capacity, at + 12);
        request.writeUInt32LE(charge.cost, at + 16);
        request.writeDoubleLE(charge.budget.windowUs, at + 20);
        request.writeDoubleLE(charge.stamp, at + 28);
        at += RECORD;
      }
    }
    return request;
  }

  /** Answers every check from the script's reply. False if the script found itself late and did nothing. */
  answer(reply: Buffer): boolean {
    if (this.settled) return true;
    if (reply.length === HEAD) return false;
    let at = HEAD;
    for (const { checks } of this.#entries) {
      for (let index = 0; index < checks[0].charges.length; index++, at += ANSWER) share(checks, index, reply, at);
      this.#onAnswer(checks.at(-1) as Check, this.sentAtMs);
    }
    this.#settle();
    return true;
  }

  /** Has each check answered some other way, within the batch's deadline. */
  async delegate(run: (check: Check) => Promise<void>): Promise<void> {
    const startedAtMs = performance.now();
    const checks = this.#entries.flatMap((entry) => entry.checks);
    this.onTimeout = undefined;
    await Promise.all(checks.map(run));
    for (const check of checks) this.#onAnswer(check, startedAtMs);
    this.#settle();
  }

  fail(cause: Error): void {
    if (this.settled) return;
    for (const { checks } of this.#entries) for (const check of checks) check.fault = cause;
    this.#settle();
  }

  /** Fails in the next turn, so that a caller who retries in a loop cannot keep the process from reconnecting. */
  turnAway(cause: Error): void {
    setImmediate(() => this.fail(cause));
  }

  expire(cause: Error): void {
    this.onTimeout?.(cause);
    this.fail(cause);
  }

  #settle(): void {
    this.settled = true;
    // V8 may have put these arrays in the old space, from where they would keep every call alive long after its end.
    this.#entries.length = this.keys.length = 0;
    this.#latest = undefined;
    this.#watchdog.tidy();
    this.#resolve();
  }
}

/** Shares one ANSWER among an entry's calls, as if each had asked in turn. */
function share(checks: Check[], index: number, reply: Buffer, at: number): void {
  const granted = reply.readDoubleLE(at);
  if (granted < 0) {
    const damage = new Error("A key in Redis held a value that is not a count, and has been deleted");
    for (const check of checks) check.fault = damage;
    return;
  }
  const left = reply.readDoubleLE(at + 8);
  const waitUs = reply.readDoubleLE(at + 16);
  const resetUs = reply.readDoubleLE(at + 24);
  const stamp = reply.readDoubleLE(at + 32);
  for (let call = 0; call < checks.length; call++) {
    const charge = (checks[call] as Check).charges[index] as Charge;
    const paid = call < granted;
    charge.remaining = paid ? left + (granted - 1 - call) * charge.cost : left;
    charge.waitUs = paid ? 0 : waitUs;
    charge.resetUs = resetUs;
    charge.stamp = paid || granted === 0 ? stamp : UNSPENT;
  }
}
