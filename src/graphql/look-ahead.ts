// A mutation's fields run one after another. When one limit has refused a field, each alias that gives another limit a
// new value would wait for a round trip of its own, to be refused too. So the store is told of them all at once.
import { collectFields } from "@graphql-tools/utils";
import { type FieldNode, getArgumentValues } from "graphql";
import type { Field } from "./attach.js";
import type { FieldCall } from "./guard.js";

/** As many as an operation may have different values. */
const MOST_ALIASES = 1000;

/** For a call that the store has refused. It spends nothing, and acts once in an operation. */
export function lookAhead(call: FieldCall): void {
  const { guard, info, context } = call;
  if (info.path.prev !== undefined || info.operation.operation !== "mutation") return;
  if (guard.limits.length === 1 || !guard.limits.some(({ splitBy }) => splitBy.length > 0)) return;
  const { operation } = call;
  if (operation.hasLookedAhead) return;
  operation.hasLookedAhead = true;
  const field = info.parentType.getFields()[info.fieldName] as Field;
  try {
    for (const node of laterAliases(call).slice(0, MOST_ALIASES)) {
      const args = getArgumentValues(field, node, info.variableValues);
      guard.setup.engine.foresee(guard.limits, { field: guard.field, args, context, operation });
    }
  } catch {
    // A bad argument. The executor will meet it too, and will say so.
  }
}

function laterAliases({ info }: FieldCall): FieldNode[] {
  const { schema, fragments, variableValues, parentType, operation } = info;
  const { fields } = collectFields(schema, fragments, variableValues, parentType, operation.selectionSet);
  const nodes = Array.from(fields.values(), ([node]) => node as FieldNode);
  const later = nodes.slice(nodes.indexOf(info.fieldNodes[0] as FieldNode) + 1);
  return later.filter(({ name }) => name.value === info.fieldName);
}
