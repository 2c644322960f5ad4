/** Runs tools in Node for a server elsewhere. */

export { AgentsdError } from "../errors.js";
export { Harness, type HarnessOptions } from "./harness.js";
export type { Memory } from "./memory.js";
export { OutcomeUnknown, type Tool, tool, type ToolContext, ToolError } from "./tool.js";
