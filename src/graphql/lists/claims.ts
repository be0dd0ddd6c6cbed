import type { FieldNode } from "graphql";
import { append } from "../../append.js";
import type { Prepaid } from "../../engine/prepaid.js";
import type { Guard } from "../guard.js";
import type { Expected } from "./census.js";

interface Claim {
  readonly prepaid: Prepaid;
  left: number;
}

/** What lists have paid for in one operation, until their items come for it. */
export class Claims {
  /** Items are resolved in order, so each selection of a field has a queue. */
  readonly #queues = new Map<Guard, Map<FieldNode, Claim[]>>();

  add({ limited: { guard, node }, calls }: Expected, prepaid: Prepaid): void {
    // The executor goes on with a list in the turn in which it gets it. What is left then belongs to items that failed.
    if (this.#queues.size === 0) setImmediate(() => this.#giveBackRest());
    const byNode = this.#queues.get(guard) ?? new Map<FieldNode, Claim[]>();
    this.#queues.set(guard, byNode);
    append(byNode, node, { prepaid, left: calls });
  }

  take(guard: Guard, node: FieldNode): Prepaid | undefined {
    const queue = this.#queues.get(guard)?.get(node);
    const claim = queue?.[0];
    if (claim !== undefined && --claim.left === 0) queue?.shift();
    return claim?.prepaid;
  }

  #giveBackRest(): void {
    for (const byNode of this.#queues.values()) {
      for (const queue of byNode.values()) for (const { prepaid } of queue) prepaid.giveBackRest();
    }
    this.#queues.clear();
  }
}
