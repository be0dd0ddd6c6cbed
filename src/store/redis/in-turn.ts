import { append } from "../../append.js";
import { Action, type Charge, type Check, isSpent, newCheck, refuses } from "../store.js";

/** Sends one check whose keys share a slot. */
export type Submit = (check: Check) => Promise<void>;

/**
 * Groups charges that have the same `place`. The most widely shared budgets go last, so that a caller who is over a
 * limit of their own never touches them.
 */
export function inGroups(charges: readonly Charge[], place: (charge: Charge) => unknown): Charge[][] {
  const breadth = (charge: Charge) => Number(charge.owner === "") + Number(charge.subject === "");
  const groups = new Map<unknown, Charge[]>();
  for (const charge of charges.toSorted((a, b) => breadth(a) - breadth(b))) append(groups, place(charge), charge);
  return [...groups.values()];
}

/**
 * Runs a check whose keys no single script call can reach, one group of charges after another. What was taken before a
 * refusal or a fault is given back, so a budget can be briefly too full, and never too empty.
 *
 * A `check.fault` that is set from outside, when its caller has stopped waiting, ends the run in the same way.
 */
export async function runInTurn(check: Check, groups: readonly Charge[][], submit: Submit): Promise<void> {
  const ask = async (action: Action, charges: Charge[]) => {
    const step = newCheck(action, charges);
    await submit(step);
    check.fault ??= step.fault;
  };
  if (check.action !== Action.SPEND) {
    await Promise.all(groups.map((charges) => ask(check.action, charges)));
    return;
  }
  for (const [turn, charges] of groups.entries()) {
    await ask(Action.SPEND, charges);
    if (check.fault === undefined && !charges.some(refuses)) continue;
    const taken = groups.slice(0, turn + 1).map((group) => group.filter(isSpent));
    // The refusal has to state the longest wait, so the budgets that were not reached are looked at.
    const unreached = check.fault === undefined ? groups.slice(turn + 1) : [];
    await Promise.all([
      ...taken.map((group) => group.length > 0 && submit(newCheck(Action.REFUND, group))),
      ...unreached.map((group) => ask(Action.PEEK, group)),
    ]);
    return;
  }
}
