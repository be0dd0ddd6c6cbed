import { hash } from "node:crypto";

/**
 * The first `length` characters, six bits each, of the text's SHA-256. Pass JSON: it escapes the lone surrogates that
 * UTF-8 would merge into one character.
 */
export function digest(json: string, length: number): string {
  return hash("sha256", json, "base64url").slice(0, length);
}
