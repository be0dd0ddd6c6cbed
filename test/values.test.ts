import fc from "fast-check";
import { canonicalText, jsonOf } from "../src/limits/values.js";

const seeded = { seed: 1, numRuns: 2000 };
const textOf = (pieces, mostRepeats) =>
  fc
    .array(fc.tuple(fc.constantFrom(...pieces), fc.integer({ min: 1, max: mostRepeats })))
    .map((runs) => runs.map(([piece, repeats]) => piece.repeat(repeats)).join(""));

test("a long run of any combining mark is broken up before it is normalised", () => {
  const unbroken = [];
  for (let code = 0; code <= 0x10ffff; code++) {
    const character = String.fromCodePoint(code);
    if (/\p{M}/u.test(character) && !canonicalText(character.repeat(31)).includes("\u034f")) unbroken.push(code);
  }
  expect(unbroken).toEqual([]);
});

test.each(["\u0301", "\uff9e", "\u{1d165}"])(
  "a run of 30 is found wherever it starts, and one of 29 is not: %#",
  (mark) => {
    const isBroken = (start, length) => canonicalText(`${"x".repeat(start)}${mark.repeat(length)}x`).includes("\u034f");
    const starts = Array.from({ length: 80 }, (_, start) => start);
    expect(starts.filter((start) => !isBroken(start, 30) || isBroken(start, 29))).toEqual([]);
  },
);

test("text comes out as the stored format has it", () => {
  const inFormat = (text) =>
    text
      .replace(/[\p{M}\uff9e\uff9f]{30}/gu, "$&\u034f")
      .normalize("NFKC")
      .replace(/\r\n?/g, "\n")
      .trim()
      .toLowerCase();
  const pieces = ["A", " ", "\r", "\n", "\r\n", "É", "が", "😀", "\ud83d", "\u0301", "\u0316", "\uff9f", "\u{1d165}"];
  fc.assert(
    fc.property(textOf(pieces, 35), (text) => expect(canonicalText(text)).toBe(inFormat(text))),
    seeded,
  );
});

test("every character is written as JSON.stringify writes it", () => {
  const texts = Array.from({ length: 0x10000 }, (_, code) => `a${String.fromCharCode(code)}b`).concat("", "😀");
  expect(texts.filter((text) => jsonOf(text, String) !== JSON.stringify(text))).toEqual([]);
});
