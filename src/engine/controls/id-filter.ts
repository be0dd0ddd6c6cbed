const WORDS = 4096;

/**
 * Says quickly that most ids are not in a set. It has a bit for a hash of each one, and so fits in the processor's
 * cache, as a Map of thousands does not. Nothing is ever taken out.
 */
export class IdFilter {
  readonly #bits = new Int32Array(WORDS);

  add(id: string): void {
    const hash = hashOf(id);
    this.#bits[wordOf(hash)] = this.#wordFor(hash) | bitOf(hash);
  }

  mayHave(id: string): boolean {
    const hash = hashOf(id);
    return (this.#wordFor(hash) & bitOf(hash)) !== 0;
  }

  #wordFor(hash: number): number {
    return this.#bits[wordOf(hash)] as number;
  }
}

const wordOf = (hash: number) => (hash >>> 5) % WORDS;
const bitOf = (hash: number) => 1 << (hash & 31);

/** Ids differ at their start, as emails do, or at their end, as serial numbers do. */
function hashOf(id: string): number {
  let hash = 0;
  for (let i = 0; i < Math.min(6, id.length); i++) {
    hash = Math.imul(hash ^ id.charCodeAt(i), 8191) + id.charCodeAt(id.length - 1 - i);
  }
  return Math.imul(hash, 0x9e3779b1) >>> 15;
}
