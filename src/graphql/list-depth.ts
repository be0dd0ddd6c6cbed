import { type GraphQLType, getNullableType, isListType } from "graphql";

/** 0 for `T`, 1 for `[T]`, 2 for `[[T]]`. */
export function listDepth(type: GraphQLType): number {
  const nullable = getNullableType(type);
  return isListType(nullable) ? 1 + listDepth(nullable.ofType) : 0;
}
