/** What a tool is, and the context that it is called in. */

import type { Schemas } from "../types.js";
import type { Memory } from "./memory.js";

export interface ToolContext {
  runId: string;
  agent: string;
  user: string | null;
  thread: string | null;
  /** The same for every attempt at this call, across crashes too, and for no other call. */
  idempotencyKey: string;
  /** Aborted when the call times out, its run is cancelled or the harness stops. */
  signal: AbortSignal;
  /** The calling agent's values, for this run's user. */
  memory: Memory;
  /** Adds a line to the run's timeline. */
  log(text: string, level?: "debug" | "info" | "warning" | "error"): void;
}

/** `input` and `output` are JSON Schemas, and times are in seconds. The server checks arguments against `input`. */
export interface Tool<Arguments = never> extends Partial<Omit<Schemas["ToolSpec"], "name">> {
  run(args: Arguments, context: ToolContext): unknown;
}

/** Gives `run` its types. Unless told otherwise, a tool is a `write` that takes no arguments. */
export function tool<Arguments = Record<string, unknown>>(definition: Tool<Arguments>): Tool<Arguments> {
  return definition;
}

/** Only these keys are sent: a tool may be an object that also holds its clients and keys. */
export function specOf(name: string, tool: Tool): Schemas["ToolSpec"] {
  const { description, effect = "write", input = { type: "object" }, output, timeout, on_unknown, retry, cache } = tool;
  return { name, description, effect, input, output, timeout, on_unknown, retry, cache };
}

/** The call failed, and its message is for the agent as it stands. */
export class ToolError extends Error {
  override name = "ToolError";
}

/** The call may have taken effect, so a `write` is not made again unless a person says so. */
export class OutcomeUnknown extends ToolError {
  override name = "OutcomeUnknown";
}
