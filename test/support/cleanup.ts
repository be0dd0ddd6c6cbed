const pending = [];

/** Runs `undo` when the current test ends, before whatever was deferred earlier. */
export function defer(undo) {
  pending.push(undo);
}

afterEach(async () => {
  while (pending.length > 0) await pending.pop()();
  jest.restoreAllMocks();
});
