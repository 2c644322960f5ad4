/** Checks what both the client and the harness are given to reach a server. */

import { AgentsdError } from "./errors.js";

/** Without a slash at its end. It may have a path, for a server behind a proxy. */
export function serverAddress(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : null;
  if (!url || !["http:", "https:"].includes(url.protocol) || url.username || url.password || url.search) {
    throw new AgentsdError("a server's address is like https://agents.example.com, with no password or query");
  }
  return url.origin + url.pathname.replace(/\/$/, "");
}

export function checkedToken(given: string | undefined): string {
  const token = (given ?? globalThis.process?.env.PLATFORM_TOKEN ?? "").trim();
  if (!/^[ -~]+$/.test(token)) throw new AgentsdError("give one of the server's tokens as `token` or PLATFORM_TOKEN");
  return token;
}

/** A URL parser takes `.` and `..` for steps, even when they are escaped, which would lead to another route. */
export function segment(name: string, value: unknown): string {
  const text = String(value ?? "");
  if (["", ".", ".."].includes(text)) throw new AgentsdError(`the ${name} cannot be empty, '.' or '..'`);
  return encodeURIComponent(text);
}
