// Uses the client against the project in test_client.py.

import assert from "node:assert/strict";

import { Client, Refused, RunFailed, type RunEvent, Unreachable } from "agentsd";

const url = process.argv[2];
const client = new Client(url);
const refused = (code: Refused["code"]) => (error: unknown) => error instanceof Refused && error.code === code;

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

// Runs
const count = { agent: "assistant", skill: "count" };
assert.equal((await client.run(count)).output, 1);
await assert.rejects(client.run({ agent: "nobody", message: "Hi" }), refused("not_found"));
const failed = (error: unknown) => error instanceof RunFailed && /not a number/.test(error.message);
await client.memory.set("assistant", "count", "text", { user: "bob" });
await assert.rejects(client.run({ ...count, user: "bob" }), failed);
await assert.rejects(all(client.stream({ ...count, user: "bob" })), failed);

// An answer that is lost is asked for again, and the run is made once.
let losses = 1;
const lossy = new Client(url, {
  retries: 1,
  async fetch(address, options) {
    const response = await fetch(address, options);
    if (losses-- > 0) throw new TypeError("fetch failed");
    return response;
  },
});
assert.equal((await lossy.run(count)).output, 2);
losses = 2;
const lost = await lossy.run(count).catch((error) => error);
assert(lost instanceof Unreachable);
assert.equal((await client.run(count, { idempotencyKey: lost.idempotencyKey })).output, 3);
losses = 1;
await assert.rejects(lossy.memory.set("assistant", "count", 3), Unreachable);

// It waits as long as a busy server asks, unless that is too long.
const asked: number[] = [];
const busy = (seconds: number) =>
  new Client(url, {
    async fetch(address, options) {
      if (asked.push(performance.now()) > 1) return fetch(address, options);
      const error = { code: "overloaded", message: "too much to do" };
      return Response.json({ error }, { status: 429, headers: { "Retry-After": String(seconds) } });
    },
  });
assert.equal(await busy(1).memory.get("assistant", "count"), 3);
assert(asked.length === 2 && asked[1] - asked[0] >= 990);
asked.length = 0;
await assert.rejects(busy(3600).run(count), { code: "overloaded", retryAfter: 3600 });
assert.equal(asked.length, 1);

// A stream is cut twice in the middle of an event, and comes a byte at a time.
const { id } = await client.run(count);
let cuts = 0;
const cutting = new Client(url, {
  async fetch(address, options) {
    const response = await fetch(address, options);
    const whole = Buffer.from(await response.arrayBuffer());
    const bytes = whole.subarray(0, cuts++ < 2 ? whole.indexOf("\n\n") + 30 : undefined).values();
    const body = new ReadableStream({
      pull(stream) {
        const { done, value } = bytes.next();
        if (!done) stream.enqueue(Uint8Array.of(value));
        else if (cuts === 1) stream.error(new TypeError("terminated"));
        else stream.close();
      },
    });
    return new Response(body, response);
  },
});
const events: RunEvent[] = await all(client.runs.events(id));
assert.deepEqual(await all(cutting.runs.events(id)), events);
assert.equal(cuts, 3);
assert.deepEqual(
  events.flatMap((it) => (it.event === "tool.started" ? [it.data.data.tool.toUpperCase()] : [])),
  ["MEMORY.INCREMENT"],
);
assert.equal(events[0].event === "other" && events[0].data.type, "run.queued");

// Approvals
const forget = { agent: "assistant", skill: "forget" };
const [first, second] = [await client.run(forget), await client.run(forget)];
assert.equal(first.status, "waiting");
const waits = await all(client.approvals.list({ limit: 1 }));
assert.deepEqual(
  waits.map((it) => it.root),
  [first.id, second.id],
);
await assert.rejects(client.approvals.reject(waits[0], { reason: "not today" }), /not today/);
assert.equal(await client.memory.get("assistant", "count"), 4);
assert.equal((await client.approvals.approve(waits[1])).status, "succeeded");
await assert.rejects(client.memory.get("assistant", "count"), refused("not_found"));

// Memory and pages
const keys = ["a/../b", "b c+d&e=%2F?#", "é\u2028😀"];
for (const key of keys) await client.memory.set("assistant", key, { key }, { user: "ada" });
const items = await all(client.memory.list("assistant", { user: "ada", limit: 1 }));
assert.deepEqual(
  items.map((it) => [it.key, it.value]),
  keys.map((key) => [key, { key }]),
);
await client.memory.set("assistant", keys[0], null, { user: "ada" });
assert.equal(await client.memory.get("assistant", keys[0], { user: "ada" }), null);
await client.memory.delete("assistant", keys[0], { user: "ada" });
await assert.rejects(client.memory.get("assistant", keys[0], { user: "ada" }), refused("not_found"));
await assert.rejects(client.memory.delete("assistant", ".."), /cannot be empty/);
assert.equal((await all(client.runs.list({ limit: 3 }))).length, 8);

// Long integers stay exact, in requests, answers and streams
const long = 2n ** 53n + 1n;
await client.memory.set("assistant", "count", long, { user: "eve" });
assert.equal(await client.memory.get("assistant", "count", { user: "eve" }), long);
const counted = await all(client.stream({ ...count, user: "eve" }));
assert(counted.some((it) => it.event === "tool.finished" && it.data.payload === long + 1n));

// Tokens, made through `call`
const { secret } = await client.call("tokens_create", { body: { name: "reader", scopes: ["read"] } });
const reader = new Client(url, { token: secret });
assert.equal((await reader.runs.get(id)).output, 4);
await assert.rejects(reader.run(count), refused("forbidden"));
await assert.rejects(all(new Client(url, { token: "unknown" }).runs.events(id)), refused("unauthorized"));
assert.throws(() => new Client(url, { token: "" }), /PLATFORM_TOKEN/);

// A stream that never ends by itself ends with its signal, or its token.
await assert.rejects(all(client.logs({}, { signal: AbortSignal.timeout(50) })), { name: "TimeoutError" });
const following = assert.rejects(all(reader.logs()), refused("unauthorized"));
await client.call("tokens_revoke", { path: { name: "reader" } });
await following;

export function mistakes() {
  // @ts-expect-error: there is no such operation
  client.call("runs_make");
  // @ts-expect-error: the path is missing
  client.call("runs_get");
  // @ts-expect-error: the body lacks `scopes`
  client.call("tokens_create", { body: { name: "x" } });
  // @ts-expect-error: there is no such status
  client.runs.list({ status: "done" });
  // @ts-expect-error: a run has no such field
  client.run(count).then((run) => run.result);
  // @ts-expect-error: it is not a list
  client.each("runs_get", { path: { run_id: id } });
}
