import type { Charge } from "../store.js";

interface Reservation {
  readonly permits: number;
  /** Resolves when all who have had a part in it so far are done. */
  readonly ended: Promise<unknown>;
}

/** The permits that this process's checks across slots are about to take. */
export class Reservations {
  readonly #byCounter = new Map<string, Reservation>();

  permitsOn(charge: Charge): number {
    return this.#byCounter.get(counterOf(charge))?.permits ?? 0;
  }

  /** Resolves when the reservations that are now on the charge's count have ended. */
  ended(charge: Charge): Promise<unknown> | undefined {
    return this.#byCounter.get(counterOf(charge))?.ended;
  }

  /** Reserves the cost of so many calls, until `spending` resolves. */
  hold(charges: readonly Charge[], calls: number, spending: Promise<void>): Promise<void> {
    const ended = spending.then(() => {
      for (const charge of charges) this.#release(counterOf(charge), calls * charge.cost);
    });
    for (const charge of charges) {
      const before = this.#byCounter.get(counterOf(charge));
      const permits = (before?.permits ?? 0) + calls * charge.cost;
      this.#byCounter.set(counterOf(charge), { permits, ended: before?.ended.then(() => ended) ?? ended });
    }
    return ended;
  }

  #release(counter: string, permits: number): void {
    const reservation = this.#byCounter.get(counter);
    if (reservation === undefined || reservation.permits <= permits) this.#byCounter.delete(counter);
    else this.#byCounter.set(counter, { permits: reservation.permits - permits, ended: reservation.ended });
  }
}

export function counterOf(charge: Charge): string {
  return `${charge.budget.id} ${charge.counterId}`;
}
