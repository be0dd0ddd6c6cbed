import { isIterableObject } from "@graphql-tools/utils";
import {
  defaultFieldResolver,
  type GraphQLNamedType,
  type GraphQLResolveInfo,
  type GraphQLSchema,
  getNamedType,
  getNullableType,
  isListType,
  isObjectType,
} from "graphql";
import { after, isPromise } from "../../promises.js";
import type { FieldCall, GuardSetup } from "../guard.js";
import { operationUnder } from "../operation.js";
import { LimitedSelections, typesLeadingTo } from "./limited-selections.js";
import { type PlanSetup, Plans } from "./plan.js";
import { prepay } from "./prepay.js";
import { strictDepthOf } from "./strict-lists.js";

/** Finds the list fields that need a guard, given the limited fields. Both are by "Type.field". */
export function listGuardsFor(
  schema: GraphQLSchema,
  limited: readonly string[],
  paysAhead: boolean,
  owner: GuardSetup,
): Map<string, ListGuard> {
  const names = limited.map((coordinate) => coordinate.split(".") as [type: string, field: string]);
  const leading = typesLeadingTo(new Set(names.map(([type]) => schema.getType(type) as GraphQLNamedType)), schema);
  const selections = new LimitedSelections(new Set(names.map(([, field]) => field)));
  const setup = { owner, selections, plainFields: new Set<string>() };
  const guards = new Map<string, ListGuard>();
  for (const type of [...leading].filter(isObjectType)) {
    for (const field of Object.values(type.getFields())) {
      if (!leading.has(getNamedType(field.type))) continue;
      const [coordinate, depth] = [`${type.name}.${field.name}`, strictDepthOf(field.type)];
      if ((field.resolve ?? owner.fieldResolver) === defaultFieldResolver) setup.plainFields.add(coordinate);
      if (depth > 0 || (paysAhead && isListType(getNullableType(field.type))))
        guards.set(coordinate, new ListGuard(setup, depth, paysAhead));
    }
  }
  return guards;
}

/** Stands after the resolver of a field that returns a list, whose items can have limited fields. */
export class ListGuard {
  /** Only if the list pays ahead. */
  readonly #plans: Plans | undefined;

  constructor(
    readonly setup: PlanSetup,
    /** See `strictDepthOf`. */
    readonly strictDepth: number,
    paysAhead: boolean,
  ) {
    this.#plans = paysAhead ? new Plans(setup) : undefined;
  }

  /** Takes what the resolver returned, and gives what the executor gets. */
  after(result: unknown, call: FieldCall): unknown {
    const { info } = call;
    if (!this.setup.selections.areUnder(info.fieldNodes, info.fragments) || isStreamed(info)) return result;
    return isPromise(result) ? result.then((list) => this.#prepare(list, call)) : this.#prepare(result, call);
  }

  #prepare(given: unknown, call: FieldCall): unknown {
    if (!isIterableObject(given)) return given;
    const { context, info } = call;
    const list =
      this.strictDepth > 0 ? operationUnder(context, info).strictLists.open(info.path, given, this.strictDepth) : given;
    const paid = this.#plans && Array.isArray(list) ? prepay(list, this.#plans.for(info), call) : undefined;
    if (paid !== undefined) call.beginWaiting();
    return after(paid, () => list);
  }
}

function isStreamed({ fieldNodes }: GraphQLResolveInfo): boolean {
  return fieldNodes.some(({ directives }) => directives?.some(({ name }) => name.value === "stream"));
}
