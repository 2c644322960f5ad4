/** Follows server-sent events, across dropped connections. */

import { type Connection, mayPass, type Parts } from "./connection.js";
import { Refused, Unreachable } from "./errors.js";
import { parse } from "./json.js";
import { pause } from "./pause.js";
import type { Stream } from "./types.js";

/** A stream that is quiet for this long has missed several of the server's signs of life. */
const SILENCE_MS = 60_000;

export interface Frame {
  id?: string;
  event: string;
  data: unknown;
}

/** Once it has been connected it outlasts the server, and goes on from the last event that it saw. */
export async function* follow(connection: Connection, name: Stream, parts: Parts, signal?: AbortSignal) {
  const headers: Record<string, string> = {};
  let hasConnected = false;
  for (let failures = 0; ; failures++) {
    const attempt = new AbortController();
    const either = signal ? AbortSignal.any([signal, attempt.signal]) : attempt.signal;
    const inTime = <T>(waiting: Promise<T>) => {
      const timer = setTimeout(() => attempt.abort(new Unreachable("the server has gone silent")), SILENCE_MS);
      return waiting.finally(() => clearTimeout(timer));
    };
    try {
      const response = await inTime(connection.send(name, parts, headers, either));
      if (!response.body || !response.headers.get("Content-Type")?.startsWith("text/event-stream")) {
        throw connection.stranger();
      }
      hasConnected = true;
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for await (const { id, event, data } of frames(() => inTime(connection.explained(reader.read(), either)))) {
        signal?.throwIfAborted();
        if (id) headers["Last-Event-ID"] = id;
        if (!event || !data) continue;
        if (event === "error") throw new Refused(JSON.parse(data).error);
        yield { id, event, data: parse(data) } as Frame;
        if (event === "end") return;
      }
    } catch (error) {
      if (!mayPass(error)) throw error;
      if (!hasConnected) await connection.backOff(error, failures, signal);
    } finally {
      attempt.abort();
    }
    if (hasConnected) await pause(1, signal);
  }
}

/** The fields of each whole event. The server writes each field on one line. */
async function* frames(read: () => Promise<{ value?: string }>) {
  let fields: Record<string, string> = {};
  let pending = "";
  for (let chunk; (chunk = (await read()).value) !== undefined;) {
    const lines = chunk.split("\n");
    lines[0] = pending + lines[0];
    pending = lines.pop() ?? "";
    for (const line of lines) {
      if (line) {
        const colon = line.indexOf(": ");
        fields[line.slice(0, colon)] = line.slice(colon + 2);
      } else {
        yield fields;
        fields = {};
      }
    }
  }
}
