import { Action, type Charge, type Check, isSameCharge, refuses, UNSPENT } from "../store.js";

const KEEP_MS = 100;

interface Answer {
  readonly charge: Charge;
  readonly remaining: number;
  readonly waitUs: number;
  readonly resetUs: number;
  /** Redis gave the answer between these two times. */
  readonly sentAtMs: number;
  readonly receivedAtMs: number;
}

/**
 * Repeats Redis's refusals for up to 100 ms, so that a flood costs it almost nothing. Only the very same charges get
 * the answer, and only while the wait is surely not over.
 */
export class RecentRefusals {
  /** By budget, then by subject. */
  readonly #answers = new Map<string, Map<string, Answer>>();

  /** Answers the check, if it is a repeat of a refused one. */
  answer({ charges }: Check): boolean {
    if (this.#answers.size === 0) return false;
    let now = 0;
    let refused = false;
    for (const charge of charges) {
      const answer = this.#answers.get(charge.budget.id)?.get(charge.subject);
      if (answer === undefined || !isSameCharge(charge, answer.charge)) return false;
      now ||= performance.now();
      const longestAgeMs = now - answer.sentAtMs;
      if (longestAgeMs > KEEP_MS || (answer.waitUs > 0 && longestAgeMs * 1000 >= answer.waitUs)) return false;
      const shortestAgeUs = Math.floor((now - answer.receivedAtMs) * 1000);
      charge.remaining = answer.remaining;
      charge.waitUs = Math.max(0, answer.waitUs - shortestAgeUs);
      charge.resetUs = Math.max(0, answer.resetUs - shortestAgeUs);
      charge.stamp = UNSPENT;
      refused ||= refuses(charge);
    }
    return refused;
  }

  /** Takes note of what Redis said. */
  readonly learn = (check: Check, sentAtMs: number): void => {
    const { action, charges, fault } = check;
    if (action === Action.PEEK) return;
    if (fault !== undefined || !charges.some(refuses) || charges.some((charge) => charge.budget.leased)) {
      this.forget(check);
      return;
    }
    const receivedAtMs = performance.now();
    for (const charge of charges) {
      const { subject, remaining, waitUs, resetUs } = charge;
      this.#answersFor(charge.budget.id).set(subject, { charge, remaining, waitUs, resetUs, sentAtMs, receivedAtMs });
    }
  };

  forget({ charges }: Check): void {
    if (this.#answers.size === 0) return;
    for (const { budget, subject } of charges) this.#answers.get(budget.id)?.delete(subject);
  }

  #answersFor(budgetId: string): Map<string, Answer> {
    let answers = this.#answers.get(budgetId);
    if (answers === undefined) {
      if (this.#answers.size === 0) setTimeout(() => this.#answers.clear(), KEEP_MS).unref();
      answers = new Map();
      this.#answers.set(budgetId, answers);
    }
    return answers;
  }
}
