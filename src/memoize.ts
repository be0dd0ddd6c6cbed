/**
 * Remembers up to `size` results by their text and then starts afresh, so callers' input cannot grow the process.
 * `source` is what the text stands for, where that is not the text itself.
 */
export function memoize<T, Source = void>(
  size: number,
  compute: (text: string, source: Source) => T,
): (text: string, source: Source) => T {
  const results = new Map<string, T>();
  return (text, source) => {
    let result = results.get(text);
    if (result === undefined) {
      result = compute(text, source);
      if (results.size === size) results.clear();
      results.set(text, result);
    }
    return result;
  };
}
