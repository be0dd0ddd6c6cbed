import { GraphQLError, isNonNullType } from "graphql";
import type { Refusal } from "../engine/refusal.js";
import type { FieldCall } from "./guard.js";
import { openedOperation } from "./operation.js";
import { refusalError } from "./refusal-error.js";
import { asksToWait } from "./report.js";

/**
 * Fails a field: at once where that is safe, which keeps a flood cheap. `cause` is the verdict's. If the guard has not
 * returned yet the error is handed to it, since a throw costs more for each function that it leaves.
 */
export function refuse(refusal: Refusal, cause: Error | undefined, call: FieldCall): GraphQLError | Promise<never> {
  call.isRefused = true;
  const { context, info } = call;
  const meant = meantForClient(cause);
  const message = meant?.message ?? call.guard.setup.engine.hooks.message(refusal, context);
  const isText = typeof message === "string";
  let couldEndList = false;
  if (info.path.prev === undefined) {
    if (asksToWait(refusal)) openedOperation(context)?.report?.addRefusedRoot(info, isText && !call.waits);
  } else if (!isText || isNonNullType(info.returnType)) {
    couldEndList = call.operation.strictLists.putOffAfter(info.path);
  }
  if (!isText || couldEndList) {
    return Promise.resolve(message).then((text) => Promise.reject(meant ?? refusalError(refusal, text, info)));
  }
  const error = meant ?? refusalError(refusal, message, info);
  if (call.waits) throw error;
  return error;
}

/** A hook that throws a GraphQLError, such as UNAUTHENTICATED, means it for the client. */
export function meantForClient(cause: Error | undefined): GraphQLError | undefined {
  return cause?.cause instanceof GraphQLError ? cause.cause : undefined;
}
