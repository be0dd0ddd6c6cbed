// Puts guards on a field so that they stay there, whatever is later done to the field in place.
import { type GraphQLField, type GraphQLObjectType, getArgumentValues } from "graphql";
import { variablesFrom } from "./execution.js";
import type { Guard, Resolver } from "./guard.js";

export type Field = GraphQLField<unknown, unknown>;

/** Lists the guards that a resolver goes through, innermost first. Shared by the ESM and CJS builds. */
const GUARDS = Symbol.for("graphql-throttle.guards");
type Marked = Resolver & { [GUARDS]?: readonly Guard[] };

export function guardsOf(resolver: Marked | undefined): readonly Guard[] {
  return resolver?.[GUARDS] ?? [];
}

export function markGuarded(resolver: Marked, guards: readonly Guard[]): Resolver {
  resolver[GUARDS] = guards;
  return resolver;
}

type Wrap = (guard: Guard, resolve: Resolver) => Resolver;

const around: Wrap = (guard, resolve) => (source, args, context, info) =>
  guard.enter(resolve, source, args, context, info);

/** Gives the field as it now stands in the type. */
export function attachGuard(type: GraphQLObjectType, field: Field, guard: Guard): Field {
  const guarded = withSlots(field, { resolve: new Slot(field.resolve, guard, around) });
  type.getFields()[field.name] = guarded;
  return guarded;
}

/**
 * A subscription is charged when it opens, and not for its events. But a server that is sent one as a plain request
 * runs `resolve` with nothing opened, and that is charged too.
 */
export function attachSubscriptionGuard(type: GraphQLObjectType, field: Field, guard: Guard): Field {
  // An event has the context of its opening or, where a server makes one for each event, at least its operation.
  const openContexts = new WeakSet<object>();
  const openOperations = new WeakMap<object, { rootValue: unknown }>();

  const aroundSubscribe: Wrap = (guard, subscribe) => (source, given, context, info) => {
    openContexts.add(Object(context ?? info.operation));
    openOperations.set(info.operation, { rootValue: source });
    // graphql-jit passes the variables in place of the arguments.
    const args =
      given === info.variableValues
        ? getArgumentValues(field, info.fieldNodes[0] as never, variablesFrom(given))
        : given;
    return guard.enter((...all) => subscribe(all[0], given, all[2], all[3]), source, args, context, info);
  };
  const aroundResolve: Wrap = (guard, resolve) => (source, args, context, info) => {
    const opened = openOperations.get(info.operation);
    const isEvent =
      opened !== undefined && (opened.rootValue !== source || openContexts.has(context ?? info.operation));
    return guard[isEvent ? "enterEvent" : "enter"](resolve, source, args, context, info);
  };

  const guarded = withSlots(field, {
    subscribe: new Slot(field.subscribe, guard, aroundSubscribe),
    resolve: new Slot(field.resolve, guard, aroundResolve),
  });
  // Mercurius gives a subscription its resolvers by replacing the whole field.
  Object.defineProperty(type.getFields(), field.name, {
    get: () => guarded,
    set: (other: Field) => Object.assign(guarded, other),
  });
  return guarded;
}

/** One resolver of a field. What is assigned to it is guarded in turn: if that wraps the old one, the inner guard stands aside. */
class Slot {
  guarded: Resolver;
  readonly #guards: readonly Guard[];

  constructor(
    first: Resolver | undefined,
    readonly guard: Guard,
    readonly wrap: Wrap,
  ) {
    this.#guards = [...guardsOf(first), guard];
    this.guarded = markGuarded(wrap(guard, first ?? guard.setup.fieldResolver), this.#guards);
  }

  assign(later: Resolver | undefined): void {
    if (later === this.guarded) return;
    const wrapped = this.#guards.reduce(
      (inner, each) => this.wrap(each, inner),
      later ?? this.guard.setup.fieldResolver,
    );
    // Tracing marks the resolvers that it has wrapped, so as not to wrap them again.
    this.guarded = markGuarded(Object.assign(wrapped, later), this.#guards);
  }
}

function accessorOf(key: symbol): PropertyDescriptor & ThisType<Record<symbol, Slot>> {
  return {
    enumerable: true,
    configurable: true,
    get() {
      return (this[key] as Slot).guarded;
    },
    set(later: Resolver | undefined) {
      (this[key] as Slot).assign(later);
    },
  };
}

const SLOT_KEYS = { resolve: Symbol("resolve"), subscribe: Symbol("subscribe") };
const ACCESSORS = { resolve: accessorOf(SLOT_KEYS.resolve), subscribe: accessorOf(SLOT_KEYS.subscribe) };

/**
 * A copy of the field whose resolvers are accessors. Turning a property of the field itself into one would make V8 keep
 * it as a hash table, which slows every call by a tenth.
 */
function withSlots(field: Field, slots: { resolve: Slot; subscribe?: Slot }): Field {
  const copy = Object.create(Object.getPrototypeOf(field));
  for (const key of Object.keys(field)) if (!(key in slots)) copy[key] = field[key as keyof Field];
  for (const entry of Object.keys(slots) as (keyof typeof slots)[]) {
    Object.defineProperty(copy, SLOT_KEYS[entry], { value: slots[entry] });
    Object.defineProperty(copy, entry, ACCESSORS[entry]);
  }
  return copy;
}
