import {
  type GraphQLArgument,
  type GraphQLInputType,
  getNullableType,
  isInputObjectType,
  isListType,
  isScalarType,
} from "graphql";
import type { Arguments, Limit } from "../limiter/limit.js";
import { Uncountable } from "../limiter/refusal.js";
import { show } from "../setup-error.js";
import { canonicalFor } from "./canonical.js";

type Complain = (message: string) => void;

/** Reads the value at a dotted path. */
export function readerOf(path: string): (args: Arguments) => unknown {
  const names = path.split(".");
  return (args) => {
    let value: unknown = args;
    for (const name of names)
      value = value != null && Object.hasOwn(value, name) ? (value as Arguments)[name] : undefined;
    return value;
  };
}

function typeAt(path: string, args: readonly GraphQLArgument[], complain: Complain): GraphQLInputType | undefined {
  let choices: readonly Pick<GraphQLArgument, "name" | "type">[] = args;
  let type: GraphQLInputType | undefined;
  for (const name of path.split(".")) {
    if (isListType(type)) {
      complain("goes into a list. Name the list itself.");
      return;
    }
    const found = choices.find((choice) => choice.name === name);
    if (found === undefined) {
      const remedy =
        choices.length > 0 ? `Use one of: ${choices.map((choice) => choice.name).join(", ")}` : "Remove it";
      complain(`names ${show(name)}, which is not there. ${remedy}.`);
      return;
    }
    type = getNullableType(found.type);
    choices = isInputObjectType(type) ? Object.values(type.getFields()) : [];
  }
  return type;
}

/** Compiles `args`. Without a field's arguments, as for an inline limit, each value is taken to be a String. */
export function valuesReader(
  paths: readonly string[],
  args: readonly GraphQLArgument[] | undefined,
  complain: Complain,
): Limit["valuesOf"] {
  if (paths.length === 0) return;
  const parts = paths.map((path) => {
    const type = args && typeAt(path, args, (fault) => complain(`args has ${show(path)}, which ${fault}`));
    return { read: readerOf(path), canonical: canonicalFor(type) };
  });
  return (values) => JSON.stringify(parts.map(({ read, canonical }) => canonical(read(values))));
}

/** Compiles `costArgs`. */
export function sizeReader(
  paths: readonly string[],
  args: readonly GraphQLArgument[],
  complain: Complain,
): Limit["sizeOf"] {
  if (paths.length === 0) return;
  const parts = paths.map((path) => {
    const fault = (text: string) => complain(`costArgs has ${show(path)}, which ${text}`);
    const type = typeAt(path, args, fault);
    const countable = isListType(type) || (isScalarType(type) && (type.name === "Int" || type.name === "Float"));
    if (type !== undefined && !countable) fault(`is of type ${type}. Use an Int, a Float or a list.`);
    return { path, read: readerOf(path) };
  });
  return (values) => {
    let sum: number | undefined;
    for (const { path, read } of parts) {
      const value = read(values);
      if (value == null) continue;
      const size = Array.isArray(value) ? value.length : value;
      if (typeof size !== "number" || !(size >= 0)) {
        throw new Uncountable("BAD_USER_INPUT", `The argument "${path}" must not be negative.`);
      }
      sum = (sum ?? 0) + size;
    }
    // No page size could mean "everything", which has no price.
    if (sum === undefined) throw new Uncountable("BAD_USER_INPUT", `Give a value for "${paths.join('" or "')}".`);
    return Math.max(1, sum);
  };
}
