// Which limits share a budget, and which must not.
import { capacityOf, fold, identityOf, type Terms } from "../limiter/limit.js";
import { show } from "../setup-error.js";
import type { Declaration } from "./declarations.js";

/** A field pays a shared budget once, on the terms nearest to it that are enforced. */
export function onePerKey(applied: Declaration[], coordinate: string): Declaration[] {
  if (applied.length === 1) return applied;
  const chosen = new Map<string | Declaration, Declaration>();
  for (const declaration of applied) {
    const { terms, owner } = declaration;
    const slot = terms.key === undefined ? declaration : fold(terms.key);
    const nearer = chosen.get(slot);
    if (nearer === undefined || (nearer.terms.shadow && !terms.shadow)) chosen.set(slot, declaration);
    if (nearer !== undefined && (nearer.owner === owner || String(nearer.terms.args) !== String(terms.args))) {
      declaration.complain(
        `key ${show(terms.key)} reaches ${coordinate} twice, which can pay it only once. Use two keys.`,
      );
    }
  }
  return [...chosen.values()];
}

/** Orders limits that would otherwise share a budget: not by their place, and a new shadow limit never comes first. */
export function rankOf(declaration: Declaration, all: Declaration[]): number {
  if (all.length === 1) return 0;
  const identity = ({ terms, origin }: Declaration) => identityOf(terms, origin);
  const text = ({ terms }: Declaration) => JSON.stringify(terms);
  const order = (a: Declaration, b: Declaration) =>
    Number(a.terms.shadow) - Number(b.terms.shadow) ||
    a.terms.permits - b.terms.permits ||
    (text(a) < text(b) ? -1 : 1);
  return all
    .filter((other) => identity(other) === identity(declaration))
    .sort(order)
    .indexOf(declaration);
}

/** Says how two limits with one key disagree, if they do. */
export function keyClash(terms: Terms, other: Terms, otherOwner: string): string | undefined {
  const shape = (of: Terms) => ({
    kind: of.directive === "concurrencyLimit" ? "concurrency" : "rate",
    permits: of.permits,
    burst: of.algorithm === "TOKEN_BUCKET" ? capacityOf(of, of.permits) : undefined,
    expire: of.expire,
    algorithm: of.algorithm,
    by: of.by,
    "number of args": of.args.length,
  });
  const there: Record<string, unknown> = shape(other);
  const differences = Object.entries(shape(terms))
    .filter(([name, value]) => value !== undefined && there[name] !== undefined && value !== there[name])
    .map(([name, value]) => `${name} ${value} here and ${there[name]} on ${otherOwner}`);
  if (differences.length === 0) return;
  return `key ${show(terms.key)} has ${differences.join(", ")}. Make them agree, or use two keys.`;
}
