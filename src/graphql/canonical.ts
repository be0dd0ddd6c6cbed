// Turns argument values into JSON data that is equal when a person would call the values the same.
// What it gives is hashed into keys, so it is part of the stored format.
import { type GraphQLInputType, getNullableType, isEnumType, isInputObjectType, isListType } from "graphql";

type Canonical = (value: unknown) => unknown;

const byType = new WeakMap<GraphQLInputType, Canonical>();

/** No type means String. Null and a missing value are the same. */
export function canonicalFor(type: GraphQLInputType | undefined): Canonical {
  if (type === undefined) return text;
  let canonical = byType.get(type);
  if (canonical === undefined) {
    const present = compile(getNullableType(type));
    canonical = (value) => (value == null ? null : present(value));
    byType.set(type, canonical);
  }
  return canonical;
}

function compile(type: GraphQLInputType): Canonical {
  if (isListType(type)) {
    const item = canonicalFor(type.ofType);
    return (value) => (Array.isArray(value) ? value : [value]).map(item);
  }
  if (isInputObjectType(type)) {
    // Sorted and without nulls, so that adding or moving a field in the schema keeps the counts.
    const fields = Object.values(type.getFields()).sort((a, b) => (a.name < b.name ? -1 : 1));
    return (value) => {
      const pairs: unknown[] = [];
      for (const { name, type } of fields) {
        const given = Object.hasOwn(value as object, name) ? (value as Record<string, unknown>)[name] : null;
        if (given != null) pairs.push(name, canonicalFor(type)(given));
      }
      return pairs;
    };
  }
  if (isEnumType(type)) {
    const names = new Map(type.getValues().map(({ value, name }) => [value, name]));
    return (value) => names.get(value) ?? value;
  }
  if (String(type) === "String") return text;
  return ["ID", "Int", "Float", "Boolean"].includes(String(type)) ? String : parsed;
}

const PLAIN = /^[ -~]*$/;
// Normalising sorts each run of combining marks, in quadratic time. A joiner after every 30 ends the run (UAX #15).
const LONG_RUN = /[\p{M}\uff9e\uff9f]{30}/gu;

function text(value: unknown): unknown {
  if (typeof value === "object" || value === undefined) return parsed(value);
  const given = String(value);
  const normal = PLAIN.test(given)
    ? given
    : given.replace(LONG_RUN, "$&\u034f").normalize("NFKC").replace(/\r\n?/g, "\n");
  return normal.trim().toLowerCase();
}

/** A custom scalar's parsed value can be anything. */
function parsed(value: unknown): unknown {
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null) return value;
  if ("toJSON" in value && typeof value.toJSON === "function") return parsed(value.toJSON());
  if (Symbol.iterator in value) return Array.from(value as Iterable<unknown>, parsed);
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  // An object whose state is private can still print it.
  if (entries.length === 0 && Object.getPrototypeOf(value) !== null) return { text: String(value) };
  return { entries: entries.map(([name, item]) => [name, parsed(item)]) };
}
