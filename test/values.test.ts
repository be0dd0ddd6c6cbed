import { canonicalText } from "../src/limits/values.js";

test("a long run of any combining mark is broken up before it is normalised", () => {
  const unbroken = [];
  for (let code = 0; code <= 0x10ffff; code++) {
    const character = String.fromCodePoint(code);
    if (/\p{M}/u.test(character) && !canonicalText(character.repeat(31)).includes("\u034f")) unbroken.push(code);
  }
  expect(unbroken).toEqual([]);
});
