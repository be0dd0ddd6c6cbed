import { append } from "../../append.js";
import { Action, areSameCharges, type Charge, type Count, refuses, shareOf } from "../store.js";
import { Check } from "./check.js";
import { counterOf, Reservations } from "./reservations.js";

/** Sends one check whose keys are in one place. */
export type Submit = (check: Check) => Promise<void>;

/** Leased permits come back all the time, so a check could otherwise wait for its rivals without end. */
const MOST_LOOKS = 3;

/**
 * Runs checks whose keys no single script call can reach, as groups of charges that have the same place.
 *
 * Groups are charged in turn, and what was taken before a refusal is given back, so a budget is never too empty. But a
 * permit that is held for a moment makes Redis tell others to wait for its whole window. So a check first looks at all
 * its budgets, and starts with the one that will refuse it, if any will. It also lets this process's other checks
 * finish if they may take the room that it saw. Only another process, within a round trip, can still get in between.
 */
export class CrossSlot {
  readonly #placeOf: (charge: Charge) => string;
  readonly #submit: Submit;
  readonly #reservations = new Reservations();
  /** The looks that are not answered yet, by their first count. The items of a list share one. */
  readonly #looks = new Map<string, Check>();

  constructor(placeOf: (charge: Charge) => string, submit: Submit) {
    this.#placeOf = placeOf;
    this.#submit = submit;
  }

  async run(check: Check): Promise<void> {
    const places = new Map<string, Charge[]>();
    for (const charge of check.charges) append(places, this.#placeOf(charge), charge);
    const groups = [...places.values()];
    const findings = new Findings(check);
    if (check.action === Action.SPEND && groups.length > 1) await this.#lookAndSpend(findings, groups);
    else await Promise.all(groups.map((group) => findings.note(group, this.#ask(check.action, group, check.calls))));
    if (check.fault === undefined) check.counts = check.charges.map((charge) => findings.countOf(charge));
  }

  async #lookAndSpend(findings: Findings, groups: Charge[][]): Promise<void> {
    const { check } = findings;
    for (let looks = 1; ; looks++) {
      await Promise.all(groups.map((group) => findings.note(group, this.#look(group))));
      if (check.fault !== undefined) return;
      const calls = Math.min(check.calls, findings.roomIn(check.charges));
      const isContested = (charge: Charge) =>
        !charge.shadow &&
        findings.countOf(charge).remaining - this.#reservations.permitsOn(charge) < calls * charge.cost;
      const contested = check.charges.filter(isContested);
      if (calls === 0) return this.#spend(findings, groups);
      if (contested.length === 0 || looks === MOST_LOOKS) {
        return this.#reservations.hold(check.charges, calls, this.#spend(findings, groups));
      }
      await Promise.all(contested.map((charge) => this.#reservations.ended(charge)));
    }
  }

  async #spend(findings: Findings, groups: Charge[][]): Promise<void> {
    const { check } = findings;
    let calls = check.calls;
    for (const group of inOrder(groups, findings)) {
      // A budget that had no room is asked even after a refusal, since going over it may have consequences.
      if (calls === 0 && findings.roomIn(group) > 0) continue;
      await findings.note(group, this.#ask(Action.SPEND, group, calls || 1));
      if (check.fault !== undefined) break;
      for (const charge of group) if (!charge.shadow) calls = Math.min(calls, findings.countOf(charge).granted);
    }
    const givenBack = check.charges.map((charge) => this.#giveBack(findings, charge, check.fault ? 0 : calls));
    // In an outage the caller has waited long enough.
    if (check.fault !== undefined) return;
    await Promise.all(givenBack);
    if (calls > 0 && calls < check.calls) await Promise.all(groups.map((group) => this.#findWaits(findings, group)));
  }

  #giveBack(findings: Findings, charge: Charge, kept: number): Promise<void> | undefined {
    const count = findings.countOf(charge);
    if (count.granted <= kept) return;
    findings.set(charge, shareOf(count, charge, 0, kept));
    const cost = (count.granted - kept) * charge.cost;
    return this.#submit(new Check(Action.REFUND, [{ ...charge, cost, spentAt: count.spentAt }]));
  }

  /** A budget that was asked only for the calls that fitted elsewhere has not said how long the others must wait. */
  async #findWaits(findings: Findings, group: Charge[]): Promise<void> {
    const silent = group.filter((charge) => {
      const { waitUs, remaining } = findings.countOf(charge);
      return waitUs === 0 && remaining < charge.cost;
    });
    if (silent.length === 0) return;
    const look = this.#ask(Action.PEEK, silent, 1);
    await look.ready;
    for (const [index, { waitUs }] of look.counts.entries()) {
      const charge = silent[index] as Charge;
      findings.set(charge, { ...findings.countOf(charge), waitUs });
    }
  }

  #look(group: Charge[]): Check {
    const counter = counterOf(group[0] as Charge);
    const pending = this.#looks.get(counter);
    if (pending !== undefined && areSameCharges(pending.charges, group)) return pending;
    const look = this.#ask(Action.PEEK, group, 1);
    this.#looks.set(counter, look);
    void look.ready?.then(() => this.#looks.delete(counter));
    return look;
  }

  #ask(action: Action, charges: Charge[], calls: number): Check {
    const step = new Check(action, charges, calls);
    step.ready = this.#submit(step);
    return step;
  }
}

/** First the groups that lack room for all the calls, then those that fewest callers share, then the fullest. */
function inOrder(groups: Charge[][], findings: Findings): Charge[][] {
  const fitting = (group: Charge[]) => Math.min(findings.check.calls, findings.roomIn(group));
  const breadth = ([charge]: Charge[]) => Number(charge?.callerId === "") + Number(charge?.counterId === "");
  return groups.toSorted(
    (a, b) => fitting(a) - fitting(b) || breadth(a) - breadth(b) || findings.roomIn(a) - findings.roomIn(b),
  );
}

/** The latest that Redis has said of each charge of a check. */
class Findings {
  readonly #counts = new Map<Charge, Count>();

  constructor(readonly check: Check) {}

  countOf(charge: Charge): Count {
    return this.#counts.get(charge) as Count;
  }

  set(charge: Charge, count: Count): void {
    this.#counts.set(charge, count);
  }

  async note(group: Charge[], step: Check): Promise<void> {
    await step.ready;
    this.check.fault ??= step.fault;
    for (const [index, count] of step.counts.entries()) this.set(group[index] as Charge, count);
  }

  /** How many calls the charges have room for. */
  roomIn(charges: readonly Charge[]): number {
    let room = Number.MAX_SAFE_INTEGER;
    for (const charge of charges) {
      const count = this.countOf(charge);
      if (refuses(charge, count)) return 0;
      if (!charge.shadow) room = Math.min(room, Math.floor(count.remaining / charge.cost));
    }
    return room;
  }
}
