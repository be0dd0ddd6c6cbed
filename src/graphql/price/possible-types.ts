import {
  type GraphQLAbstractType,
  type GraphQLCompositeType,
  type GraphQLObjectType,
  type GraphQLSchema,
  isCompositeType,
  isInterfaceType,
  isObjectType,
} from "graphql";
import { append } from "../../append.js";
import { memoize } from "../../memoize.js";
import type { FieldRule, PriceList } from "./price-list.js";

/** The object types behind a type, each with a label. Two with one label cost the same, selected through that type. */
type Labels = ReadonlyMap<GraphQLObjectType, number>;

interface Members {
  readonly labels: Labels;
  /** One object type for each label. */
  readonly samples: readonly GraphQLObjectType[];
}

/** Finds the few object types that have to be priced for an interface or union, which may have hundreds. */
export class PossibleTypes {
  readonly #schema: GraphQLSchema;
  readonly #prices: PriceList;
  readonly #members = new Map<GraphQLCompositeType, Members>();
  readonly #named: ReadonlyMap<string, GraphQLCompositeType>;
  readonly #groups = memoize(1000, (_key, types: readonly GraphQLAbstractType[]) => this.#group(types));

  constructor(schema: GraphQLSchema, prices: PriceList) {
    this.#schema = schema;
    this.#prices = prices;
    const types = Object.values(schema.getTypeMap()).filter(isCompositeType);
    this.#named = new Map(types.map((type) => [type.name, type]));
  }

  /** The object, interface or union of that name. */
  named(name: string): GraphQLCompositeType | undefined {
    return this.#named.get(name);
  }

  includes(type: GraphQLCompositeType, object: GraphQLObjectType): boolean {
    return type === object || this.#membersOf(type).labels.has(object);
  }

  /** Object types that between them have every price that the type's own fields can have. */
  samples(type: GraphQLCompositeType): readonly GraphQLObjectType[] {
    return this.#membersOf(type).samples;
  }

  /** The same, for a selection that has fragments on `conditions`. */
  samplesUnder(type: GraphQLAbstractType, conditions: ReadonlySet<GraphQLCompositeType>): readonly GraphQLObjectType[] {
    if (conditions.size === 0) return this.samples(type);
    const samples: GraphQLObjectType[] = [];
    const abstract = [type];
    for (const condition of conditions) {
      if (!isObjectType(condition)) abstract.push(condition);
      else if (this.includes(type, condition)) samples.push(condition);
    }
    for (const group of this.#groups(abstract.map(({ name }) => name).join(), abstract)) {
      const unnamed = group.find((object) => !conditions.has(object));
      if (unnamed) samples.push(unnamed);
    }
    return samples;
  }

  /** The members of the first type, in groups that none of the types tells apart. */
  #group(types: readonly GraphQLAbstractType[]): GraphQLObjectType[][] {
    const all = types.map((type) => this.#membersOf(type).labels);
    return groupBy(all[0]?.keys() ?? [], (object) => all.map((labels) => labels.get(object)).join());
  }

  #membersOf(type: GraphQLCompositeType): Members {
    let members = this.#members.get(type);
    if (members === undefined) {
      const names = isInterfaceType(type) ? Object.keys(type.getFields()) : [];
      const groups = groupBy(isObjectType(type) ? [type] : this.#schema.getPossibleTypes(type), (object) =>
        JSON.stringify([
          this.#prices.weightOf(object),
          names.map((name) => fingerprint(this.#prices.rule(object, name))),
        ]),
      );
      members = {
        labels: new Map(groups.flatMap((group, label) => group.map((object) => [object, label] as const))),
        samples: groups.flatMap((group) => group.slice(0, 1)),
      };
      this.#members.set(type, members);
    }
    return members;
  }
}

/** Equal for two rules of one interface field that always give the same price. */
function fingerprint(rule: FieldRule | undefined): string {
  const args = [...(rule?.pricedArguments ?? [])].map(([name, { weight }]) => [name, weight]);
  return JSON.stringify({ ...rule, type: rule?.type?.name, pricedArguments: args }, (_key, value) =>
    typeof value === "bigint" ? String(value) : value,
  );
}

function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): T[][] {
  const groups = new Map<string, T[]>();
  for (const item of items) append(groups, keyOf(item), item);
  return [...groups.values()];
}
