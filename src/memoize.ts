/** Remembers up to `size` results and then starts afresh, so callers' input cannot grow the process. */
export function memoize<T>(size: number, compute: (text: string) => T): (text: string) => T {
  const results = new Map<string, T>();
  return (text) => {
    let result = results.get(text);
    if (result === undefined) {
      result = compute(text);
      if (results.size === size) results.clear();
      results.set(text, result);
    }
    return result;
  };
}
