// Serves the Toolset `r`, and prints what happens. A line on its input ends a `send`, and the input's end stops it.

import { once } from "node:events";

import { Harness, OutcomeUnknown, tool, ToolError } from "agentsd/harness";

const results: Record<string, (n?: bigint) => unknown> = {
  next: (n) => n! + 1n,
  unawaited: () => [1].map(async (it) => it),
  down: () => Promise.reject(new TypeError("fetch failed", { cause: new Error("connect ECONNREFUSED") })),
  nothing: () => undefined,
  token: () => `it is ${process.env.PLATFORM_TOKEN}`,
  large: () => "é".repeat(9 << 20),
  deep: () => JSON.parse("[".repeat(64) + "]".repeat(64)),
  refusal: () => Promise.reject(new ToolError("there is nobody")),
  bug: () => JSON.parse("{"),
  doubt: () => Promise.reject(new OutcomeUnknown("no receipt")),
  reset: () =>
    Promise.reject(new TypeError("fetch failed", { cause: Object.assign(new Error(), { code: "ECONNRESET" }) })),
};

const send = tool({
  async run(_, { signal }) {
    console.log("began");
    await once(process.stdin, "data", { signal }).finally(() => console.log(signal.aborted ? "aborted" : "ended"));
    return "sent";
  },
});

const tools = {
  send: Object.assign(send, { key: "stays here" }),
  give: tool<{ kind: string; n?: bigint }>({
    input: { type: "object", properties: { kind: { type: "string" } }, required: ["kind"] },
    run({ kind, n }, { agent, log }) {
      log(`${agent} wants ${kind}`);
      return results[kind](n);
    },
  }),
};

const stop = new AbortController();
process.stdin.on("end", () => stop.abort()).resume();
const onRegister = (_: string[], unpinned: string[]) => console.log(`registered, ${unpinned.length} unpinned`);
await new Harness(process.argv[2], "r", { tools, onRegister, onDisconnect() {} }).run({ signal: stop.signal });
