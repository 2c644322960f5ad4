/** A client for an agentsd server. It uses only what Node and browsers share. */

export { Client } from "./client.js";
export type { ClientOptions, RequestOptions } from "./connection.js";
export { AgentsdError, Refused, RunFailed, Unreachable } from "./errors.js";
export type { Arguments, Operation, Result, Run, RunEvent, Schemas, Wait } from "./types.js";
