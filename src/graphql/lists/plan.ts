// Where the limited fields are in the selection of a list's items. Servers keep parsed documents, so this is kept too.
import { collectSubFields, memoize1 } from "@graphql-tools/utils";
import {
  type FieldNode,
  type GraphQLAbstractType,
  type GraphQLNamedType,
  type GraphQLObjectType,
  type GraphQLOutputType,
  type GraphQLResolveInfo,
  getNamedType,
  isAbstractType,
  Kind,
  type OperationDefinitionNode,
} from "graphql";
import { type Field, guardsOf } from "../attach.js";
import type { Guard, GuardSetup } from "../guard.js";
import { listDepth } from "../list-depth.js";
import type { LimitedSelections } from "./limited-selections.js";

export interface PlanSetup {
  readonly owner: GuardSetup;
  readonly selections: LimitedSelections;
  /** As "Type.field", the fields that only read a property, such as an edge's `node`. */
  readonly plainFields: ReadonlySet<string>;
}

/** A limited field as one selection has it. */
export interface LimitedField {
  readonly guard: Guard;
  readonly field: Field;
  readonly node: FieldNode;
}

/** What a selection has for the objects of one type. */
export class Selected {
  readonly limited: LimitedField[] = [];
  /** The plain fields that have limited fields under them. */
  readonly inner: { readonly name: string; readonly plan: Plan }[] = [];
  /** Some limited field has to take the ordinary way. */
  isIncomplete = false;
}

/** One field's selection. It is read only where there is data for it, so that this does no more work than the executor. */
export class Plan {
  readonly type: GraphQLNamedType;
  readonly abstractType: GraphQLAbstractType | undefined;
  /** How many lists deep the objects are. */
  readonly depth: number;
  readonly #byTypeName = new Map<unknown, Selected>();

  constructor(
    readonly declared: GraphQLOutputType,
    readonly nodes: readonly FieldNode[],
    readonly setup: PlanSetup,
  ) {
    this.type = getNamedType(declared);
    this.abstractType = isAbstractType(this.type) ? this.type : undefined;
    this.depth = listDepth(declared);
  }

  /** Undefined if the field cannot have a value of that type. */
  selectedOn(typeName: unknown, info: GraphQLResolveInfo): Selected | undefined {
    let selected = this.#byTypeName.get(typeName);
    if (selected === undefined) {
      const possible = this.abstractType ? info.schema.getPossibleTypes(this.abstractType) : [this.type];
      const type = possible.find(({ name }) => name === typeName);
      if (type === undefined) return undefined;
      selected = this.#read(type as GraphQLObjectType, info);
      this.#byTypeName.set(typeName, selected);
    }
    return selected;
  }

  #read(type: GraphQLObjectType, { schema, fragments, variableValues }: GraphQLResolveInfo): Selected {
    const { owner, selections, plainFields } = this.setup;
    const { fields, patches } = collectSubFields(schema, fragments, variableValues, type, this.nodes as FieldNode[]);
    const selected = new Selected();
    selected.isIncomplete = patches.length > 0;
    for (const nodes of fields.values()) {
      const node = nodes[0] as FieldNode;
      const field = type.getFields()[node.name.value];
      if (field === undefined) continue;
      const guard = guardsOf(field.resolve).findLast(({ limits }) => limits.length > 0);
      if (guard !== undefined) {
        selected.limited.push({ guard, field, node });
        selected.isIncomplete ||= !canPayAhead(guard, owner);
      } else if (selections.areUnder(nodes, fragments)) {
        const plan = new Plan(field.type, nodes, this.setup);
        selected.inner.push({ name: field.name, plan });
        selected.isIncomplete ||= plan.depth > 0 || !plainFields.has(`${type.name}.${field.name}`);
      }
    }
    return selected;
  }
}

/** The plans for one list field. They last as long as the document, or for one execution if its variables bear on them. */
export class Plans {
  readonly #byScope = new WeakMap<object, Map<FieldNode, Plan>>();

  constructor(readonly setup: PlanSetup) {}

  for({ operation, variableValues, fieldNodes, returnType }: GraphQLResolveInfo): Plan {
    const scope = hasBooleanVariable(operation) ? variableValues : operation;
    let plans = this.#byScope.get(scope);
    if (plans === undefined) {
      plans = new Map();
      this.#byScope.set(scope, plans);
    }
    const known = plans.get(fieldNodes[0] as FieldNode);
    // A fragment's field can merge with others in one place and not in the next, and a copied schema has its own types.
    if (known !== undefined && areSame(known.nodes, fieldNodes) && known.declared === returnType) return known;
    const plan = new Plan(returnType, fieldNodes, this.setup);
    plans.set(fieldNodes[0] as FieldNode, plan);
    return plan;
  }
}

/** Only such a variable can change what is selected, through `@skip`, `@include` or `@defer`. */
const hasBooleanVariable = memoize1(({ variableDefinitions = [] }: OperationDefinitionNode) =>
  variableDefinitions.some(({ type }) => {
    const nullable = type.kind === Kind.NON_NULL_TYPE ? type.type : type;
    return nullable.kind === Kind.NAMED_TYPE && nullable.name.value === "Boolean";
  }),
);

/** A concurrency slot is for a call in flight, and another limiter's guard may refuse before ours is reached. */
function canPayAhead(guard: Guard, owner: GuardSetup): boolean {
  return guard.setup === owner && !guard.isLate && !guard.limits.some(({ budget }) => budget.leased);
}

function areSame(a: readonly FieldNode[], b: readonly FieldNode[]): boolean {
  return a === b || (a.length === b.length && a.every((node, index) => node === b[index]));
}
