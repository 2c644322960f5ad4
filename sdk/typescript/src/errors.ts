/** What the client throws. */

import type { Run, Schemas } from "./types.js";

export class AgentsdError extends Error {
  override name = "AgentsdError";
}

/** The server said no. */
export class Refused extends AgentsdError {
  override name = "Refused";
  readonly code: Schemas["Problem"]["code"];
  /** What is wrong with a project's files. */
  readonly diagnostics: Schemas["Diagnostic"][];

  constructor(
    problem: Schemas["Problem"],
    /** The seconds after which the server says to ask again. */
    readonly retryAfter?: number,
  ) {
    super(problem.message);
    this.code = problem.code;
    this.diagnostics = problem.diagnostics ?? [];
  }
}

/** The server did not answer, so a change may or may not have been made. */
export class Unreachable extends AgentsdError {
  override name = "Unreachable";
  /** If the request had one. Sending it again with this key is safe. */
  idempotencyKey?: string;
}

/** A run that was followed to its end failed, or was cancelled. */
export class RunFailed extends AgentsdError {
  override name = "RunFailed";

  constructor(readonly run: Run) {
    super(run.error ?? `the run is ${run.status}`);
  }
}
