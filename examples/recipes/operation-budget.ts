import type { ApolloServerPlugin } from "@apollo/server";
import { GraphQLError } from "graphql";
import { type ComplexityEstimator, getComplexity } from "graphql-query-complexity";
import type { Limiter } from "graphql-throttle";

/** A bucket of 1,000 points that refills at 50 a second. */
const BUDGET = { key: "operations", permits: 50, expire: 1, burst: 1000, algorithm: "TOKEN_BUCKET" } as const;

/** A field costs a point, and what is under it costs once for each item asked for. */
const byPageSize: ComplexityEstimator = ({ args, childComplexity }) =>
  1 + Math.max(1, args.first ?? 1) * childComplexity;

export function operationBudget(limiter: Limiter): ApolloServerPlugin<{ userId?: string; ip?: string }> {
  return {
    requestDidStart: async () => ({
      async didResolveOperation({ schema, document, operationName, request, contextValue: { userId, ip } }) {
        const query = {
          schema,
          query: document,
          operationName: operationName ?? undefined,
          variables: request.variables,
        };
        const cost = Math.max(1, getComplexity({ ...query, estimators: [byPageSize] }));
        const { allowed, retryAfterMs } = await limiter.consume(BUDGET, { user: userId, ip }, cost);
        if (allowed) return;
        const extensions = { code: "RATE_LIMITED", limit: BUDGET.key, retryAfterMs, http: { status: 200 } };
        throw new GraphQLError(`This operation costs ${cost} points, which is more than you have.`, { extensions });
      },
    }),
  };
}
