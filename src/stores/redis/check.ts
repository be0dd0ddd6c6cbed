import type { Action, Answer, Charge, Count } from "../store.js";

const NO_COUNTS: readonly Count[] = [];

/**
 * A question for Redis, and in time its answer.
 *
 * What waits for Redis is made with `new`, and not as a literal. V8 sees a literal's objects outlive a collection and
 * starts making them in the old space, where each dead one holds on to its whole request.
 */
export class Check implements Answer {
  ready: Promise<void> | undefined = undefined;
  fault: Error | undefined = undefined;
  counts = NO_COUNTS;
  /** A PEEK that stands for a SPEND to come. */
  foresees = false;

  constructor(
    readonly action: Action,
    readonly charges: readonly Charge[],
    readonly calls = 1,
  ) {}
}
