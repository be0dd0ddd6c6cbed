import { composeServices } from "@apollo/composition";
import { buildSubgraphSchema } from "@apollo/subgraph";
import { parse } from "graphql";
import { directiveTypeDefs } from "graphql-throttle";
import { LIMITED, limiterWith, sharedRedis } from "../support/api.js";
import { post, servers } from "../support/http.js";

const redis = sharedRedis();
const link = 'extend schema @link(url: "https://specs.apollo.dev/federation/v2.3", import: ["@key"])';

async function startSubgraph() {
  jest.spyOn(console, "info").mockImplementation(() => {});
  const typeDefs = parse(`${link} ${directiveTypeDefs}
    type Query { product: Product }
    type Product @key(fields: "id") { id: ID!, price: Int @rateLimit(permits: 2) }`);
  const resolvers = { Product: { __resolveReference: ({ id }) => ({ id, price: 10 * id }) } };
  const limiter = limiterWith({ store: redis.url });
  return servers.apollo(limiter, limiter.apply(buildSubgraphSchema([{ typeDefs, resolvers }])));
}

test("_entities resolves, and its limited fields are limited", async () => {
  const representations = [1, 2, 3].map((id) => `{ __typename: "Product", id: ${id} }`);
  const { body } = await post(
    await startSubgraph(),
    `{ _entities(representations: [${representations}]) { ... on Product { price } } }`,
  );
  expect(body.data._entities).toEqual([{ price: 10 }, { price: 20 }, { price: null }]);
  expect(body.errors).toMatchObject([{ path: ["_entities", 2, "price"], extensions: { code: LIMITED } }]);
});

test("the subgraph composes with another", async () => {
  const { body } = await post(await startSubgraph(), "{ _service { sdl } }");
  const reviews = `${link} ${directiveTypeDefs} type Product @key(fields: "id") { id: ID!, stars: Int @cooldown }`;
  const { errors, supergraphSdl } = composeServices([
    { name: "products", typeDefs: parse(body.data._service.sdl) },
    { name: "reviews", typeDefs: parse(reviews) },
  ]);
  expect(errors).toBeUndefined();
  expect(supergraphSdl).toMatch(/price: Int.*stars: Int/s);
});
