// Counts the calls to limited fields that the items of a list are sure to make, at once.
import { defaultTypeResolver, type GraphQLAbstractType } from "graphql";
import { append } from "../../append.js";
import { isPromise } from "../../promises.js";
import type { FieldCall } from "../guard.js";
import type { LimitedField, Plan } from "./plan.js";

/** So many calls to one limited field. */
export class Expected {
  constructor(
    readonly limited: LimitedField,
    readonly calls: number,
  ) {}
}

export class Census {
  readonly #expected: Expected[] = [];
  readonly #call: FieldCall;
  /** Some limited field has to take the ordinary way. Its items wait in any case, and waiting twice would be slower. */
  #isIncomplete = false;

  /** `call` is to the field that returns the list. */
  constructor(call: FieldCall) {
    this.#call = call;
  }

  take(list: readonly unknown[], plan: Plan): Expected[] {
    let items = list;
    for (let depth = plan.depth; depth > 1; depth--) items = items.filter(isAtHand).filter(Array.isArray).flat();
    this.#count(items, plan);
    return this.#isIncomplete ? [] : this.#expected;
  }

  #count(values: readonly unknown[], plan: Plan): void {
    const objects = values.filter(isAtHand);
    if (plan.abstractType === undefined) this.#countAlike(objects, plan.type.name, plan);
    else for (const [name, alike] of this.#byTypeName(objects, plan.abstractType)) this.#countAlike(alike, name, plan);
  }

  #countAlike(objects: readonly object[], typeName: unknown, plan: Plan): void {
    const selected = objects.length > 0 ? plan.selectedOn(typeName, this.#call.info) : undefined;
    this.#isIncomplete ||= selected?.isIncomplete === true;
    if (selected === undefined || this.#isIncomplete) return;
    for (const limited of selected.limited) this.#expected.push(new Expected(limited, objects.length));
    for (const { name, plan } of selected.inner) {
      // A getter is left for the executor to run.
      const values = objects.map((object) => Object.getOwnPropertyDescriptor(object, name)?.value);
      this.#count(values, plan);
    }
  }

  #byTypeName(objects: readonly object[], type: GraphQLAbstractType): Map<unknown, object[]> {
    const { context, info } = this.#call;
    const resolveType = type.resolveType ?? defaultTypeResolver;
    const byName = new Map<unknown, object[]>();
    for (const object of objects) {
      const name = resolveType(object, context, info, type);
      if (isPromise(name)) name.then(undefined, () => {});
      else append(byName, name, object);
    }
    return byName;
  }
}

/** Whether the executor will go into the value at once. */
function isAtHand(value: unknown): value is object {
  if (typeof value !== "object" || value === null || value instanceof Error) return false;
  if (!isPromise(value)) return true;
  // The executor would have handled its rejection by now, had the list not waited.
  if (value instanceof Promise) value.catch(() => {});
  return false;
}
