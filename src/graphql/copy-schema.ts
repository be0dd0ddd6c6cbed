import { rewireTypes } from "@graphql-tools/utils";
import { type GraphQLObjectType, GraphQLSchema } from "graphql";

/** A schema with types and fields of its own. It is the last step of `mapSchema`, whose others copy each type again. */
export function copyOf(schema: GraphQLSchema): GraphQLSchema {
  const config = schema.toConfig();
  const { typeMap, directives } = rewireTypes(schema.getTypeMap(), config.directives);
  // Only what graphql knows of a type is copied, and Mercurius's federation adds this.
  for (const type of config.types) {
    if ("resolveReference" in type)
      Object.assign(typeMap[type.name] ?? {}, { resolveReference: type.resolveReference });
  }
  const copied = (root: GraphQLObjectType | null | undefined) => root && (typeMap[root.name] as GraphQLObjectType);
  return new GraphQLSchema({
    ...config,
    query: copied(config.query),
    mutation: copied(config.mutation),
    subscription: copied(config.subscription),
    types: Object.values(typeMap),
    directives,
  });
}
