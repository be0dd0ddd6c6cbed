/** A full memo starts afresh when it has missed this many times its size. Sooner would only feed the collector. */
const PATIENCE = 16;

/**
 * Remembers up to `size` results by their text, so callers' input cannot grow the process. `source` is what the text
 * stands for, where that is not the text itself.
 */
export function memoize<T, Source = void>(
  size: number,
  compute: (text: string, source: Source) => T,
): (text: string, source: Source) => T {
  const results = new Map<string, T>();
  let misses = 0;
  return (text, source) => {
    let result = results.get(text);
    if (result !== undefined) return result;
    result = compute(text, source);
    if (++misses > PATIENCE * size) {
      results.clear();
      misses = 0;
    }
    if (results.size < size) results.set(text, result);
    return result;
  };
}
