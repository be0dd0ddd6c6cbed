import { findName, type Limit } from "../../limits/limit.js";
import type { Journal } from "../../stores/journal.js";
import type { Eventually, Hooks } from "../hooks.js";
import type { Identity } from "../identity.js";
import type { Request } from "../request.js";
import type { Block, Setting } from "./entry.js";
import { Refresher } from "./refresher.js";
import { Replica } from "./replica.js";
import { withSetting } from "./set-limit.js";

type Identify = (limit: Limit, request: Request, hooks: Hooks) => Eventually<Identity>;

/** What the live controls mean for a call. It answers from this process's copy of them. */
export class Controls {
  readonly replica: Replica;
  readonly #journal: Journal;
  readonly #hooks: Hooks;
  readonly #refresher: Refresher | undefined;

  constructor(journal: Journal, hooks: Hooks) {
    this.replica = new Replica(journal);
    this.#journal = journal;
    this.#hooks = hooks;
    this.#refresher = journal.isShared ? new Refresher(this.replica) : undefined;
  }

  /** If not, a call must not be answered before `catchUp` has resolved. */
  get areFresh(): boolean {
    return this.#refresher === undefined || this.#refresher.isFresh;
  }

  /** It never rejects. */
  catchUp(): Promise<void> | undefined {
    return this.#refresher?.catchUp();
  }

  /** Of the blocks that hold the caller, the one that ends last. */
  blockOn(request: Request): Eventually<Block | undefined> {
    return this.replica.inForce.blocks.size === 0 ? undefined : this.#lastBlockOn(request);
  }

  #lastBlockOn(request: Request): Eventually<Block | undefined> {
    const { inForce } = this.replica;
    let last: Block | undefined;
    let waiting: Promise<unknown> | undefined;
    for (const kind of inForce.blocks.keys()) {
      const identity = this.#identity(kind, request);
      if (identity instanceof Promise) waiting ??= identity;
      else if (identity !== undefined && inForce.blockedIds.mayHave(identity.callerId)) {
        const block = inForce.blocks.get(kind)?.get(identity.callerId);
        if (block !== undefined && block.untilMs > (last?.untilMs ?? this.#journal.nowMs())) last = block;
      }
    }
    return waiting ?? last;
  }

  msLeft({ untilMs }: Block | Setting): number {
    return Math.max(1, untilMs - this.#journal.nowMs());
  }

  /** The limit as it is set for this caller. `identify` is asked only if somebody has a setting of their own in it. */
  limitFor(limit: Limit, request: Request, identify: Identify): Eventually<Limit> {
    return this.replica.inForce.settings.size === 0 ? limit : this.#asSet(limit, request, identify);
  }

  #asSet(limit: Limit, request: Request, identify: Identify): Eventually<Limit> {
    const settings = this.replica.inForce.settings.get(limit.budget.id);
    if (settings === undefined) return limit;
    const general = settings.get("");
    const forEverybody = this.#under(general, limit);
    if (general !== undefined && settings.size === 1) return forEverybody;
    try {
      const identity = identify(limit, request, this.#hooks);
      return identity instanceof Promise ? identity : this.#under(settings.get(identity.callerId), forEverybody);
    } catch {
      // Charging meets the same failure, unless the caller is exempt.
      return forEverybody;
    }
  }

  close(): void {
    this.#refresher?.close();
    this.replica.close();
  }

  #under(setting: Setting | undefined, limit: Limit): Limit {
    return setting !== undefined && setting.untilMs > this.#journal.nowMs() ? withSetting(limit, setting) : limit;
  }

  /** A block on somebody else must not refuse a caller for whom a hook fails. The failure has been logged. */
  #identity(kind: string, request: Request): Eventually<Identity | undefined> {
    const hooks = this.#hooks;
    try {
      if (kind === "USER") return hooks.user(request);
      if (kind === "IP") return hooks.address(request);
      const scope = findName(hooks.scopeNames, kind);
      return scope === undefined ? undefined : hooks.scope(scope, request);
    } catch {
      return undefined;
    }
  }
}
