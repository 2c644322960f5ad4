// Serves the Toolset `r`, and prints what happens. A line on its input ends a `send`, and the input's end stops it.

import { once } from "node:events";

import { Harness, OutcomeUnknown, tool, ToolError } from "agentsd/harness";

const results: Record<string, () => unknown> = {
  nothing: () => undefined,
  token: () => `it is ${process.env.PLATFORM_TOKEN}`,
  large: () => "é".repeat(9 << 20),
  deep: () => JSON.parse("[".repeat(64) + "]".repeat(64)),
  map: () => new Map([[1, 2]]),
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
  send,
  give: tool<{ kind: string }>({
    input: { type: "object", properties: { kind: { type: "string" } }, required: ["kind"] },
    run({ kind }, { agent, log }) {
      log(`${agent} wants ${kind}`);
      return results[kind]();
    },
  }),
};

const stop = new AbortController();
process.stdin.on("end", () => stop.abort()).resume();
const onRegister = (_: string[], unpinned: string[]) => console.log(`registered, ${unpinned.length} unpinned`);
await new Harness(process.argv[2], "r", { tools, onRegister }).run({ signal: stop.signal });
