/** The messages between a server and a harness, as docs/remote-tools.md describes them. */

import { withBigints } from "../json.js";
import type { Schemas } from "../types.js";

export const VERSION = 1;
export const MAX_MESSAGE_BYTES = 16 << 20;
const MAX_DEPTH = 64;
/** A shorter token could be a part of the protocol's own words. */
const SHORTEST_MASKED = 8;

export interface Call {
  type: "call";
  id: string;
  tool: string;
  arguments: Record<string, unknown>;
  context: { run_id: string; agent: string; user: string | null; thread: string | null; idempotency_key: string };
  timeout: number | null;
}

export interface Reply {
  type: "reply";
  id: string;
  number: number;
  value: unknown;
  error: string | null;
}

export type Answer =
  | { type: "result"; id: string; value: unknown }
  | { type: "error"; id: string; message: string; fault: "error" | "invalid" | "unknown" };

export type FromServer =
  | Call
  | Reply
  | { type: "registered"; unpinned: string[] }
  | { type: "release"; id: string }
  | { type: "refused"; message: string };

export type FromHarness =
  | Answer
  | { type: "register"; protocol: number; harness: string; tools: Schemas["ToolSpec"][]; calls: string[]; host: string }
  | { type: "log"; id: string; text: string; level: string }
  | { type: "ask"; id: string; number: number; tool: string; arguments: object };

/** Throws for what JSON would lose, and for what the server would refuse, which would end the connection for all calls. */
export function encode(message: FromHarness, token: string): string {
  const depths = new Map<unknown, number>();
  const whole = JSON.stringify(message, function (this: unknown, key: string, value: unknown) {
    if (!key.isWellFormed()) throw new TypeError("a key holds half of a surrogate pair");
    if (typeof value === "string") return value.toWellFormed();
    if (typeof value === "number" && !Number.isFinite(value)) throw new TypeError(`JSON has no ${value}`);
    if (typeof value === "object" && value) {
      const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
      if (kind !== "Object" && kind !== "Array") throw new TypeError(`JSON has no ${kind}`);
      const depth = (depths.get(this) ?? 0) + 1;
      if (depth > MAX_DEPTH) throw new RangeError(`a message has at most ${MAX_DEPTH} levels`);
      depths.set(value, depth);
    }
    return withBigints(key, value);
  });
  const frame = token.length < SHORTEST_MASKED ? whole : whole.replaceAll(JSON.stringify(token).slice(1, -1), "***");
  if (Buffer.byteLength(frame) > MAX_MESSAGE_BYTES) {
    throw new RangeError(`a message has at most ${MAX_MESSAGE_BYTES >> 20} MiB`);
  }
  return frame;
}
