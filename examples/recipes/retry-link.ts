import { ApolloLink } from "@apollo/client";
import { RetryLink } from "@apollo/client/link/retry";
import { map } from "rxjs";

class Refused extends Error {
  constructor(readonly retryAfterMs: number) {
    super("Rate limited");
  }
}

/** Retries a refused query after the wait that the server states. Put it before the HTTP link. */
export function retryRefusals(longestWaitMs = 5000, attempts = 3): ApolloLink {
  // RetryLink sees only failures, and a refusal arrives as a result.
  const failOnRefusal = new ApolloLink((operation, forward) => {
    const attempt = (operation.getContext().attempt ?? 0) + 1;
    operation.setContext({ attempt });
    return forward(operation).pipe(
      map((result) => {
        const waits = ("errors" in result && result.errors?.map((error) => error.extensions?.retryAfterMs)) || [];
        const wait = Math.max(0, ...waits.map((ms) => (typeof ms === "number" ? ms : Infinity)));
        // The rest of a mutation may have run, so it is never sent again.
        const retries = operation.operationType === "query" && attempt < attempts && wait > 0 && wait <= longestWaitMs;
        if (retries) throw new Refused(wait);
        return result;
      }),
    );
  });
  const retry = new RetryLink({
    attempts: (_count, _operation, error) => error instanceof Refused,
    delay: (_count, _operation, error) => (error as Refused).retryAfterMs + 1,
  });
  return retry.concat(failOnRefusal);
}
