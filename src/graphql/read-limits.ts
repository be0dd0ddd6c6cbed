import { isDeepStrictEqual } from "node:util";
import {
  type GraphQLArgument,
  type GraphQLField,
  type GraphQLObjectType,
  type GraphQLSchema,
  isEnumType,
  isInputObjectType,
  isInterfaceType,
  isObjectType,
} from "graphql";
import { budgetOf, capacityOf, fold, identityOf, type Limit, type Terms } from "../limiter/limit.js";
import { type Problem, SetupError, show } from "../setup-error.js";
import type { Budget } from "../store/store.js";
import { sizeReader, valuesReader } from "./argument-paths.js";
import { type Annotated, checkDefinitions, type Declaration, declarationsOn } from "./declarations.js";

/** One script call holds a field's limits, and must stay short. */
const MAX_LIMITS_PER_FIELD = 32;

type Field = GraphQLField<unknown, unknown>;

/** The limits of every field that has any, by "Type.field". Throws one SetupError with every mistake in the schema. */
export function readLimits(schema: GraphQLSchema): Map<string, Limit[]> {
  return new LimitReader(schema).read();
}

class LimitReader {
  readonly #schema: GraphQLSchema;
  readonly #problems: Problem[] = [];
  readonly #declared = new Map<Annotated, Declaration[]>();
  readonly #budgets = new Map<string, Budget>();
  readonly #firstWithKey = new Map<string, Declaration>();

  constructor(schema: GraphQLSchema) {
    this.#schema = schema;
  }

  read(): Map<string, Limit[]> {
    checkDefinitions(this.#schema, this.#problems);
    // Arguments that were written for another definition would only bury that news.
    if (this.#problems.length > 0) throw new SetupError(this.#problems);
    this.#readDeclarations();

    const limits = new Map<string, Limit[]>();
    for (const type of Object.values(this.#schema.getTypeMap()).filter(isObjectType)) {
      for (const field of Object.values(type.getFields())) {
        const applied = this.#appliedTo(type, field);
        const coordinate = `${type.name}.${field.name}`;
        if (applied.length > 0) limits.set(coordinate, this.#limitsOf(applied, coordinate, field));
      }
    }
    if (this.#problems.length > 0) throw new SetupError(this.#problems);
    return limits;
  }

  #readDeclarations(): void {
    const note = (element: Annotated, owner: string) => {
      const declarations = declarationsOn(element, owner, this.#problems);
      if (declarations.length > 0) this.#declared.set(element, declarations);
      for (const declaration of declarations) this.#checkKey(declaration);
    };
    // SDL validation catches these, but nothing validates `extensions`.
    const forbid = (element: Annotated, owner: string) => {
      for (const { complain } of declarationsOn(element, owner, this.#problems)) {
        complain("a limit does nothing here. Put it on a field, an object type or an interface.");
      }
    };
    forbid(this.#schema, "schema");
    for (const type of Object.values(this.#schema.getTypeMap())) {
      if (isObjectType(type) || isInterfaceType(type)) {
        note(type, type.name);
        for (const field of Object.values(type.getFields())) {
          note(field, `${type.name}.${field.name}`);
          for (const arg of field.args) forbid(arg, `${type.name}.${field.name}(${arg.name}:)`);
        }
      } else {
        forbid(type, type.name);
        const members = isInputObjectType(type)
          ? Object.values(type.getFields())
          : isEnumType(type)
            ? type.getValues()
            : [];
        for (const member of members) forbid(member, `${type.name}.${member.name}`);
      }
    }
  }

  #checkKey(declaration: Declaration): void {
    const { key } = declaration.terms;
    if (key === undefined) return;
    const first = this.#firstWithKey.get(fold(key)) ?? declaration;
    this.#firstWithKey.set(fold(key), first);
    const clash = keyClash(declaration.terms, first.terms, first.owner);
    if (clash !== undefined) declaration.complain(clash);
  }

  /** The field's own limits and its interfaces' fields', then what the type and its interfaces add. */
  #appliedTo(type: GraphQLObjectType, field: Field): Declaration[] {
    const on = (element: Annotated | undefined) => this.#declared.get(element as Annotated) ?? [];
    const interfaces = type.getInterfaces().filter((holder) => field.name in holder.getFields());
    if (interfaces.length === 0 && !this.#declared.has(type)) return on(field);

    const onField = withoutCopies(
      on(field),
      interfaces.flatMap((holder) => on(holder.getFields()[field.name])),
    );
    const lacks = ({ directive }: Terms) => !onField.some(({ terms }) => terms.directive === directive);
    const onType = withoutCopies(on(type), interfaces.flatMap(on))
      .filter(({ terms }) => terms.key !== undefined || lacks(terms))
      .map((declaration) => ({ ...declaration, origin: `${declaration.owner}.${field.name}` }));
    return [...onField, ...onType];
  }

  #limitsOf(applied: Declaration[], coordinate: string, field: Field): Limit[] {
    const paid = onePerKey(applied, coordinate);
    paid[MAX_LIMITS_PER_FIELD]?.complain(
      `${coordinate} has ${paid.length} limits. Use at most ${MAX_LIMITS_PER_FIELD}.`,
    );
    return paid.slice(0, MAX_LIMITS_PER_FIELD).map((declaration, _, all) => {
      const { terms, origin, owner } = declaration;
      const complain = (message: string) =>
        declaration.complain(owner === coordinate ? message : `on ${coordinate}, ${message}`);
      const fresh = budgetOf(terms, origin, rankOf(declaration, all));
      const budget = this.#budgets.get(fresh.id) ?? fresh;
      this.#budgets.set(budget.id, budget);
      return limitOf(terms, origin, budget, field.args, complain);
    });
  }
}

/** `args` is undefined for a limit that is on no field. */
export function limitOf(
  terms: Terms,
  origin: string,
  budget: Budget,
  args: readonly GraphQLArgument[] | undefined,
  complain: (message: string) => void,
): Limit {
  return {
    terms,
    summary: Object.freeze({ name: terms.key ?? origin, permits: terms.permits, expire: terms.expire }),
    budget,
    valuesOf: valuesReader(terms.args, args, complain),
    sizeOf: sizeReader(terms.costArgs, args ?? [], complain),
  };
}

/** Code-first builders copy an interface's field, with its directives, to the types that implement it. */
function withoutCopies(own: Declaration[], inherited: Declaration[]): Declaration[] {
  const isOriginal = ({ terms }: Declaration) => !inherited.some((other) => isDeepStrictEqual(other.terms, terms));
  return [...own.filter(isOriginal), ...inherited];
}

/** A field pays a shared budget once, on the terms nearest to it that are enforced. */
function onePerKey(applied: Declaration[], coordinate: string): Declaration[] {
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
function rankOf(declaration: Declaration, all: Declaration[]): number {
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
