/** A server's runs, approvals and memory, and each of its other operations by name. */

import { type ClientOptions, Connection, type Parts, type RequestOptions } from "./connection.js";
import { RunFailed } from "./errors.js";
import { runEvents } from "./run-events.js";
import { follow } from "./streams.js";
import type { Arguments, Item, Operation, Paged, Query, Result, Run, RunEvent, Schemas, Wait } from "./types.js";

type NewRun = Omit<Schemas["RunsCreate"], "wait">;
type Reading = Pick<RequestOptions, "signal">;
type Deciding = RequestOptions & { reason?: string };
type Given<O extends Operation> =
  {} extends Arguments<O>
    ? [parts?: Arguments<O>, options?: RequestOptions]
    : [parts: Arguments<O>, options?: RequestOptions];

const PAST_EVERY_EVENT = 10 ** 15 - 1;

export class Client {
  readonly #connection: Connection;

  constructor(url: string, options: ClientOptions = {}) {
    this.#connection = new Connection(url, options);
  }

  /** Starts a run, and gives it once it has succeeded or is left waiting. Throws `RunFailed` otherwise. */
  async run(request: NewRun, options: RequestOptions = {}): Promise<Run> {
    const { id } = await this.runs.start({ stream: false, ...request }, options);
    return this.runs.finish(id, options);
  }

  /** Starts a run, and yields its events. The last is "end", or else it throws `RunFailed`. */
  async *stream(request: NewRun, options: RequestOptions = {}): AsyncGenerator<RunEvent, void> {
    const { id } = await this.runs.start(request, options);
    for await (const item of this.runs.events(id, options)) {
      if (item.event === "end") unlessFailed(item.data);
      yield item;
    }
  }

  readonly runs = {
    /** Gives the run as soon as it is queued. */
    start: (request: NewRun, options?: RequestOptions) =>
      this.call("runs_create", { body: { ...request, wait: false } }, options),
    get: (id: string, options?: Reading) => this.call("runs_get", { path: { run_id: id } }, options),
    /** The newest first. */
    list: (query?: Query<"runs_list">, options?: Reading) => this.each("runs_list", { query }, options),
    cancel: (id: string, options?: RequestOptions) => this.call("runs_cancel", { path: { run_id: id } }, options),

    /** The stored events, then each new one. The last is "end", whatever became of the run. */
    events: (id: string, { after, signal }: Reading & { after?: number } = {}) =>
      runEvents(follow(this.#connection, "runs_events", { path: { run_id: id }, query: { after } }, signal)),

    /** Waits as `run` does. It follows the run's stream, since a proxy may cut a request that stays silent. */
    finish: async (id: string, { signal }: Reading = {}): Promise<Run> => {
      let last;
      for await (last of this.runs.events(id, { after: PAST_EVERY_EVENT, signal }));
      return unlessFailed(last?.data as Run);
    },
  };

  /** A decision is for one wait. It then waits for the run, as `run` does. */
  readonly approvals = {
    list: (query?: Query<"waits_list">, options?: Reading) => this.each("waits_list", { query }, options),
    approve: (wait: Wait, options?: RequestOptions) => this.#decide(wait, "approve", undefined, options),
    reject: (wait: Wait, options?: Deciding) => this.#decide(wait, "reject", options?.reason, options),
    answer: (wait: Wait, text: string, options?: RequestOptions) => this.#decide(wait, "answer", text, options),
  };

  /** An agent's values. Give `user` in the query for those of one user. */
  readonly memory = {
    get: (agent: string, key: string, query?: Query<"memory_get">, options?: Reading) =>
      this.call("memory_get", { path: { agent, key }, query }, options),
    set: (agent: string, key: string, value: unknown, query?: Query<"memory_set">, options?: Reading) =>
      this.call("memory_set", { path: { agent, key }, query, body: value }, options),
    delete: (agent: string, key: string, query?: Query<"memory_delete">, options?: Reading) =>
      this.call("memory_delete", { path: { agent, key }, query }, options),
    list: (agent: string, query?: Query<"memory_list">, options?: Reading) =>
      this.each("memory_list", { path: { agent }, query }, options),
  };

  /** The log's last lines, then each new one. */
  async *logs(query?: Query<"logs_follow">, { signal }: Reading = {}): AsyncGenerator<Schemas["LogLine"], void> {
    for await (const { data } of follow(this.#connection, "logs_follow", { query }, signal)) {
      yield data as Schemas["LogLine"];
    }
  }

  /** Any operation, by its `operationId` in the OpenAPI document. */
  async call<O extends Operation>(operation: O, ...[parts, options]: Given<O>): Promise<Result<O>> {
    return (await this.#connection.call(operation, (parts ?? {}) as Parts, options)).value as Result<O>;
  }

  /** Each item of a list, asked for a page at a time. `limit` is the size of a page. */
  async *each<O extends Paged>(operation: O, parts: Arguments<O>, options?: Reading): AsyncGenerator<Item<O>, void> {
    for (let page = parts as Parts; ;) {
      const { value, headers } = await this.#connection.call(operation, page, options);
      yield* value as Item<O>[];
      // Only the link's query is used: its path lacks any prefix that a proxy gives the server.
      const next = headers.get("Link")?.match(/\?([^>]*)>; rel="next"/)?.[1];
      if (!next) return;
      const query = new URLSearchParams(next);
      page = { ...page, query: Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)])) };
    }
  }

  async #decide(wait: Wait, decision: Schemas["WaitsDecide"]["decision"], text?: string, options?: RequestOptions) {
    const body = { decision, text, call: wait.id, wait: false };
    await this.call("waits_decide", { path: { run_id: wait.root }, body }, options);
    return this.runs.finish(wait.root, options);
  }
}

function unlessFailed(run: Run): Run {
  if (run.status === "failed" || run.status === "cancelled") throw new RunFailed(run);
  return run;
}
