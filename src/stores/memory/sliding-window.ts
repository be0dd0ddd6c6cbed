import { UNSPENT } from "../store.js";
import type { Counter, Rules } from "./counter.js";

/**
 * Each use comes back a window after it was made. Uses in the same 64th of a window, a cell, merge under the newest
 * one's time. Older uses are rounded up to a tick, which is what lets Redis keep each time in four bytes.
 */
export const slidingWindow: Rules = {
  open(counter, { budget: { windowUs } }, now) {
    if (now >= counter.time + windowUs) counter.clear();
    else if (counter.total > 0 && now >= counter.oldestAt + windowUs) dropOlder(counter, now - windowUs);
  },

  used: (counter) => counter.total + counter.count,

  take(counter, { budget: { windowUs } }, now, amount) {
    if (counter.count === 0) counter.startedAt = now;
    else if (now > roundUp(counter.time, cellOf(windowUs))) retireNewest(counter, windowUs);
    counter.time = now;
    counter.count += amount;
    return now;
  },

  give(counter, { spentAt = UNSPENT, cost, budget }) {
    if (spentAt < counter.startedAt) return;
    const cell = cellOf(budget.windowUs);
    if (roundUp(spentAt, cell) === roundUp(counter.time, cell)) giveFromNewest(counter, cost);
    else giveFromOlder(counter, cost, spentAt, cell);
  },

  fallsTo(counter, { budget: { windowUs } }, target) {
    const excess = counter.total + counter.count - target;
    if (excess > counter.total) return counter.time + windowUs;
    return (excess === 1 ? counter.oldestAt : timeOfPermit(olderOf(counter), excess)) + windowUs;
  },
};

function olderOf({ older, oldestAt, total }: Counter): readonly number[] {
  return older ?? (total > 0 ? [oldestAt, total] : []);
}

function setOlder(counter: Counter, older: readonly number[], total: number): void {
  counter.total = total;
  counter.oldestAt = older[0] ?? 0;
  counter.older = older.length > 2 ? older : undefined;
}

/** When the permit of this number, from 1, was taken. */
function timeOfPermit(older: readonly number[], number: number): number {
  let offset = -2;
  for (let left = number; left > 0; left -= older[offset + 1] as number) offset += 2;
  return older[offset] as number;
}

function dropOlder(counter: Counter, upTo: number): void {
  const older = olderOf(counter);
  let [offset, total] = [0, counter.total];
  for (; offset < older.length && (older[offset] as number) <= upTo; offset += 2) total -= older[offset + 1] as number;
  setOlder(counter, older.slice(offset), total);
}

function retireNewest(counter: Counter, windowUs: number): void {
  const { time, count, total } = counter;
  const older = olderOf(counter);
  setOlder(counter, older.toSpliced(older.length, 0, roundUp(time, tickOf(windowUs)), count), total + count);
  counter.count = 0;
}

function giveFromNewest(counter: Counter, cost: number): void {
  counter.count = Math.max(0, counter.count - cost);
  if (counter.count > 0 || counter.total === 0) return;
  const older = olderOf(counter);
  counter.time = older.at(-2) as number;
  counter.count = older.at(-1) as number;
  setOlder(counter, older.slice(0, -2), counter.total - counter.count);
}

function giveFromOlder(counter: Counter, cost: number, spentAt: number, cell: number): void {
  const older = olderOf(counter);
  let offset = older.length - 2;
  while (offset >= 0 && roundUp(older[offset] as number, cell) !== roundUp(spentAt, cell)) offset -= 2;
  if (offset < 0) return;
  const amount = older[offset + 1] as number;
  const kept = amount > cost ? older.with(offset + 1, amount - cost) : older.toSpliced(offset, 2);
  setOlder(counter, kept, counter.total - Math.min(amount, cost));
}

function tickOf(windowUs: number): number {
  return Math.ceil(windowUs / 2 ** 31);
}

function cellOf(windowUs: number): number {
  const tick = tickOf(windowUs);
  return Math.floor(windowUs / 64 / tick) * tick;
}

function roundUp(time: number, step: number): number {
  return Math.ceil(time / step) * step;
}
