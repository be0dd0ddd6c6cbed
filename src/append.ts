interface Lists<Key, Item> {
  get(key: Key): Item[] | undefined;
  set(key: Key, list: Item[]): unknown;
}

/** Adds the item to the key's list in a Map or WeakMap, which it starts if there is none. */
export function append<Key, Item>(lists: Lists<Key, Item>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list === undefined) lists.set(key, [item]);
  else list.push(item);
}
