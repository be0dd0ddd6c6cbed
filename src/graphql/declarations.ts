import { type ConstDirectiveNode, type GraphQLSchema, type Location, valueFromASTUntyped } from "graphql";
import { fold, type Terms } from "../limiter/limit.js";
import { type Problem, show } from "../setup-error.js";
import { type DirectiveName, defaults, defaultsOf, readTerms } from "./terms.js";

interface WithDirectives {
  readonly directives?: readonly ConstDirectiveNode[] | undefined;
}

/** A type, field or argument of a schema. */
export interface Annotated {
  readonly astNode?: WithDirectives | null | undefined;
  readonly extensionASTNodes?: readonly WithDirectives[];
  readonly extensions?: Readonly<Record<string, unknown>> | null | undefined;
}

/** One use of a directive. */
export interface Declaration {
  readonly terms: Terms;
  /** The type or field that it is written on. */
  readonly owner: string;
  complain(message: string): void;
}

interface Use {
  readonly name: unknown;
  readonly args: unknown;
  readonly loc?: Location | undefined;
}

const DIRECTIVES = Object.keys(defaults) as DirectiveName[];
const BY_FOLDED_NAME = new Map(DIRECTIVES.map((name) => [fold(name), name]));

/**
 * The limits written on one element, in SDL or in `extensions.directives`. Schema builders often write both, so equal
 * ones count once. (`getDirective` is no help: it throws at the first ill-typed argument and misses the list form.)
 */
export function declarationsOn(element: Annotated, owner: string, problems: Problem[]): Declaration[] {
  const found = new Map<string, Declaration>();
  for (const { name, args, loc } of [...usesInSdl(element), ...usesInExtensions(element)]) {
    const directive = BY_FOLDED_NAME.get(fold(String(name)));
    if (directive === undefined) continue;
    const complain = (message: string) => problems.push(problemAt(`${owner} @${directive}`, message, loc));
    const given = args === true ? {} : (args ?? {});
    if (typeof given !== "object") {
      complain(`the arguments are ${show(args)}. Use an object.`);
      continue;
    }
    const terms = readTerms(directive, given, complain);
    const text = JSON.stringify(terms);
    if (terms !== undefined && !found.has(text)) found.set(text, { terms, owner, complain });
  }
  return [...found.values()];
}

function usesInSdl({ astNode, extensionASTNodes = [] }: Annotated): Use[] {
  return [astNode, ...extensionASTNodes]
    .flatMap((node) => node?.directives ?? [])
    .map(({ name, arguments: args = [], loc }) => ({
      name: name.value,
      args: Object.fromEntries(args.map((arg) => [arg.name.value, valueFromASTUntyped(arg.value)])),
      loc,
    }));
}

function usesInExtensions({ extensions }: Annotated): Use[] {
  const directives = extensions?.directives ?? [];
  if (Array.isArray(directives)) return directives;
  return Object.entries(directives).flatMap(([name, uses]) => [uses].flat().map((args) => ({ name, args })));
}

/** Complains of a definition that has one of our names and another meaning, such as another package's `@rateLimit`. */
export function checkDefinitions(schema: GraphQLSchema, problems: Problem[]): void {
  for (const name of DIRECTIVES) {
    const { args = [], astNode } = schema.getDirective(name) ?? {};
    const theirs = astNode ? defaultsOf(astNode) : {};
    const foreign = args
      .map((arg) => arg.name)
      .filter((arg) => !(arg in defaults[name]) || (theirs[arg] !== undefined && theirs[arg] !== defaults[name][arg]));
    if (foreign.length === 0) continue;
    const message =
      `the schema has a definition of its own, which differs in ${foreign.join(", ")}. Replace it with ` +
      "directiveTypeDefs. If it came from another package, follow docs/migrating.md in graphql-throttle.";
    problems.push(problemAt(`@${name}`, message, astNode?.loc));
  }
}

function problemAt(where: string, message: string, loc: Location | undefined): Problem {
  return loc?.source ? { where, message, file: loc.source.name, line: loc.startToken.line } : { where, message };
}
