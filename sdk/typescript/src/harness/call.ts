/** A call that the harness has received. It is made once, and its answer is kept until the server releases it. */

import { inspect } from "node:util";

import { Memory } from "./memory.js";
import type { Answer, Call, FromHarness, Reply } from "./protocol.js";
import { OutcomeUnknown, type Tool, type ToolContext, ToolError } from "./tool.js";

const MAX_TEXT = 10_000;
const MAX_LOG_LINES = 1000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** After these, a request of the tool's own may have been carried out. */
const IN_DOUBT = /^(ECONNRESET|EPIPE|ETIMEDOUT|UND_ERR_(SOCKET|HEADERS_TIMEOUT|BODY_TIMEOUT)|TimeoutError|AbortError)$/;

export interface Wire {
  encode(message: FromHarness): string;
  /** It does nothing while there is no connection. */
  send(frame: string): void;
}

export class RunningCall {
  readonly #call: Call;
  readonly #wire: Wire;
  readonly #stop = new AbortController();
  readonly #asks = new Map<number, { frame: string; resolve(value: never): void; reject(error: unknown): void }>();
  #asked = 0;
  #lines = 0;
  #timer?: NodeJS.Timeout;
  #answer?: string;

  constructor(call: Call, wire: Wire) {
    this.#call = call;
    this.#wire = wire;
  }

  async make(tool: Tool | undefined): Promise<void> {
    const { id, timeout } = this.#call;
    if (!tool) return this.#fail(`the harness has no tool '${this.#call.tool}'`, "invalid");
    if (timeout) {
      // The server cannot cancel a call while it is out of reach.
      this.#timer = setTimeout(() => this.#timeOut(), Math.min(timeout * 1000, LONGEST_TIMER_MS));
    }
    try {
      this.#end({ type: "result", id, value: await tool.run(this.#call.arguments as never, this.#context()) });
    } catch (error) {
      this.#fail(error instanceof ToolError ? error.message : describe(error), inDoubt(error) ? "unknown" : "error");
    }
  }

  /** After a reconnect. The server takes each once. */
  sendAgain(): void {
    for (const { frame } of this.#asks.values()) this.#wire.send(frame);
    if (this.#answer) this.#wire.send(this.#answer);
  }

  receive({ number, value, error }: Reply): void {
    const ask = this.#asks.get(number);
    this.#asks.delete(number);
    if (error === null) ask?.resolve(value as never);
    else ask?.reject(new ToolError(error));
  }

  release(): void {
    clearTimeout(this.#timer);
    if (!this.#answer) this.#abort("the call was cancelled");
  }

  #timeOut(): void {
    this.#fail("it timed out", "unknown");
    this.#abort("the call timed out");
  }

  #abort(reason: string): void {
    this.#stop.abort(new DOMException(reason, "AbortError"));
    for (const { reject } of this.#asks.values()) reject(this.#stop.signal.reason);
    this.#asks.clear();
  }

  get #over(): boolean {
    return this.#answer !== undefined || this.#stop.signal.aborted;
  }

  #fail(message: string, fault: "error" | "invalid" | "unknown"): void {
    this.#end({ type: "error", id: this.#call.id, message, fault });
  }

  #end(answer: Answer): void {
    if (this.#over) return;
    clearTimeout(this.#timer);
    try {
      this.#answer = this.#wire.encode(answer);
    } catch (error) {
      return this.#fail(`it ran, but its result cannot be sent: ${describe(error).slice(0, MAX_TEXT)}`, "unknown");
    }
    this.#wire.send(this.#answer);
  }

  #context(): ToolContext {
    const { run_id: runId, idempotency_key: idempotencyKey, agent, user, thread } = this.#call.context;
    const memory = new Memory((name, args) => this.#ask(`memory.${name}`, args));
    const log = (text: string, level = "info") => this.#log(String(text), String(level));
    return { runId, agent, user, thread, idempotencyKey, signal: this.#stop.signal, memory, log };
  }

  #log(text: string, level: string): void {
    // One line past the limit is sent, so that the timeline says that lines were left out.
    if (this.#over || this.#lines++ > MAX_LOG_LINES) return;
    const line = { text: text.slice(0, 2 * MAX_TEXT), level: level.slice(0, 20) };
    this.#wire.send(this.#wire.encode({ type: "log", id: this.#call.id, ...line }));
  }

  #ask(tool: string, args: object): Promise<never> {
    return new Promise((resolve, reject) => {
      if (this.#over) throw new ToolError("memory can be used only while the call lasts");
      const number = ++this.#asked;
      const frame = this.#wire.encode({ type: "ask", id: this.#call.id, number, tool, arguments: { ...args } });
      this.#asks.set(number, { frame, resolve, reject });
      this.#wire.send(frame);
    });
  }
}

/** The error, and what led to it. `fetch` says only "fetch failed", and gives the reason as its cause. */
function causesOf(error: unknown): (Error & { code?: unknown })[] {
  const causes = new Set<Error>();
  for (let cause = error; cause instanceof Error && !causes.has(cause); cause = cause.cause) causes.add(cause);
  return [...causes];
}

function describe(error: unknown): string {
  if (!(error instanceof Error)) return inspect(error);
  const reasons = causesOf(error).map(({ message, code }) => message || code);
  return [error.name, ...reasons].filter(Boolean).join(": ");
}

function inDoubt(error: unknown): boolean {
  if (error instanceof ToolError) return error instanceof OutcomeUnknown;
  return causesOf(error).some(({ name, code }) => IN_DOUBT.test(name) || IN_DOUBT.test(String(code)));
}
