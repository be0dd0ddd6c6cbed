import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { GraphQLError } from "graphql";
import type { Limiter } from "graphql-throttle";
import type { Context } from "./context.js";
import type { Post, Resolvers } from "./generated.js";

// Stand-ins for a password store, an SMS provider and a payment.
const passwordMatches = async (_email: string, password: string) => password === "correct horse";
async function sendSms(phone: string): Promise<void> {
  if (!phone.trim().startsWith("+")) throw new GraphQLError("The number needs a country code.");
}
const takePayment = () => sleep(300);

export function forumResolvers(limiter: Limiter<Context>): Resolvers<Context> {
  const posts: Post[] = [{ id: "1", text: "Welcome" }];
  const write = (text: string) => {
    const post = { id: String(posts.length + 1), text };
    posts.push(post);
    return post;
  };

  return {
    Query: {
      posts: () => posts,
      search: (_, { text, first }) => posts.filter((post) => post.text.includes(text)).slice(0, first),
      report: () => `${posts.length} posts`,
      trending: () => posts.slice(-3),
    },
    Mutation: {
      post: (_, { text }) => write(text),
      reply: (_, { to, text }) => write(`Re ${to}: ${text}`),
      markRead: (_, { ids }) => posts.filter((post) => ids.includes(post.id)).length,

      async login(_, { email, password }, _context, info) {
        if (!(await passwordMatches(email, password))) return false;
        await limiter.refund(info);
        return true;
      },

      async sendCode(_, { phone }) {
        await sendSms(phone);
        return true;
      },

      async order() {
        await takePayment();
        return randomUUID();
      },
    },
  };
}
