import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const pages = [
  "README.md",
  ...readdirSync("docs")
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const textOf = (path) => readFileSync(path, "utf8");
const squeezed = (text) => text.replace(/\s+/g, " ").trim();

// A block whose first line names a file is quoted from it, and that file has tests of its own.
const quotes = pages.flatMap((page) =>
  [...textOf(page).matchAll(/```\w+\n(?:\/\/|#) ((?:examples|schema)\/\S+)\n(.*?)```/gs)].map(([, file, code]) => [
    page,
    file,
    code,
  ]),
);

test.each(quotes)("%s quotes %s as it is", (_page, file, code) => {
  for (const part of code.split("\n\n")) expect(squeezed(textOf(file))).toContain(squeezed(part));
});

test("every block of the recipes is such a quote", () => {
  const blocks = textOf("docs/recipes.md").match(/^```\w+/gm);
  expect(quotes.filter(([page]) => page === "docs/recipes.md")).toHaveLength(blocks.length);
});

test("links between pages lead somewhere", () => {
  const links = pages.flatMap((page) =>
    [...textOf(page).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) => [page, link]),
  );
  const slugsOf = (path) =>
    textOf(path)
      .match(/^#+ .*/gm)
      .map((title) =>
        title
          .replace(/^#+ /, "")
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-"),
      );
  const broken = links.filter(([page, link]) => {
    const [file, anchor] = link.split("#");
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(target) || (anchor && !slugsOf(target).includes(anchor));
  });
  expect([links.length > 0, broken]).toEqual([true, []]);
});
