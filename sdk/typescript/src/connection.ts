/** Carries out operations on a server, and sends again those that cannot take effect twice. */

import { checkedToken, segment, serverAddress } from "./address.js";
import { AgentsdError, Refused, Unreachable } from "./errors.js";
import { ROUTES } from "./generated/routes.js";
import { parse, withBigints } from "./json.js";
import { pause } from "./pause.js";

export interface ClientOptions {
  /** In Node it is PLATFORM_TOKEN by default. */
  token?: string;
  /** How many times a request that is safe to repeat is sent again. 2 by default. */
  retries?: number;
  fetch?: typeof fetch;
}

export interface RequestOptions {
  signal?: AbortSignal;
  /** Random by default. One of your own also covers a repeat after your program restarts. */
  idempotencyKey?: string;
}

export interface Parts {
  path?: object;
  query?: object;
  body?: unknown;
}

type Name = keyof typeof ROUTES;

const FIRST_PAUSE = 0.4;
const LONGEST_PAUSE = 30;

export function mayPass(error: unknown): error is Unreachable | Refused {
  return error instanceof Refused ? ["overloaded", "unavailable"].includes(error.code) : error instanceof Unreachable;
}

export class Connection {
  readonly #url: string;
  readonly #token: string;
  readonly #retries: number;
  readonly #fetch: typeof fetch;

  constructor(url: string, options: ClientOptions) {
    this.#url = serverAddress(url);
    this.#token = checkedToken(options.token);
    this.#retries = options.retries ?? 2;
    this.#fetch = options.fetch ?? ((...given) => fetch(...given));
  }

  async call(name: Name, parts: Parts, options: RequestOptions = {}): Promise<{ value: unknown; headers: Headers }> {
    if (!Object.hasOwn(ROUTES, name)) throw new AgentsdError(`the API has no operation '${name}'`);
    const { method, keyed, file } = ROUTES[name];
    if (options.idempotencyKey && !keyed) throw new AgentsdError(`${name} takes no idempotency key`);
    const key = keyed ? (options.idempotencyKey ?? crypto.getRandomValues(new Uint32Array(4)).join("-")) : undefined;
    for (let failures = 0; ; failures++) {
      try {
        const response = await this.send(
          name,
          parts,
          key === undefined ? {} : { "Idempotency-Key": key },
          options.signal,
        );
        const isEmpty = response.status === 204;
        const read = file ? response.blob() : isEmpty ? Promise.resolve() : response.text().then(parse);
        return { value: await this.explained(read, options.signal), headers: response.headers };
      } catch (error) {
        if (error instanceof Unreachable) error.idempotencyKey = key;
        if (!mayPass(error) || !(keyed || method === "GET")) throw error;
        await this.backOff(error, failures, options.signal);
      }
    }
  }

  /** Waits before another attempt, or throws the error if there is to be none. */
  async backOff(error: Unreachable | Refused, failures: number, signal?: AbortSignal): Promise<void> {
    const asked = (error instanceof Refused && error.retryAfter) || 0;
    if (failures >= this.#retries || asked > LONGEST_PAUSE) throw error;
    await pause(Math.max(2 * asked, Math.min(FIRST_PAUSE * 2 ** failures, LONGEST_PAUSE)), signal);
  }

  /** One attempt. It throws unless the answer is a success. */
  async send(name: Name, parts: Parts, extra: Record<string, string>, signal?: AbortSignal): Promise<Response> {
    const { method, path } = ROUTES[name];
    const named: Record<string, unknown> = { ...parts.path };
    const url = new URL(this.#url + path.replace(/\{(\w+)\}/g, (_, part: string) => segment(part, named[part])));
    for (const [parameter, given] of Object.entries(parts.query ?? {})) {
      for (const value of [given ?? []].flat()) url.searchParams.append(parameter, String(value));
    }
    const body = JSON.stringify(parts.body, withBigints);
    const headers = new Headers({ Authorization: `Bearer ${this.#token}`, ...extra });
    if (body) headers.set("Content-Type", "application/json");
    // To follow a redirect is to turn a POST into a GET.
    const send = this.#fetch;
    const response = await this.explained(send(url, { method, headers, body, signal, redirect: "manual" }), signal);
    if (response.ok) return response;

    const problem = (await response.json().catch(() => null))?.error;
    if (problem?.code && problem.message) {
      throw new Refused(problem, Number(response.headers.get("Retry-After")) || undefined);
    }
    const Kind = response.status >= 500 ? Unreachable : AgentsdError; // a proxy answered, or something else listens there
    throw new Kind(`${this.#url} answered ${response.status} ${response.statusText}`);
  }

  async explained<T>(exchange: Promise<T>, signal?: AbortSignal): Promise<T> {
    try {
      return await exchange;
    } catch (cause) {
      signal?.throwIfAborted();
      if (cause instanceof SyntaxError) throw this.stranger();
      const reason = cause instanceof Error && cause.cause instanceof Error ? cause.cause : cause;
      throw new Unreachable(`${this.#url} cannot be reached: ${reason}`, { cause });
    }
  }

  stranger(): AgentsdError {
    return new AgentsdError(`${this.#url} does not answer as agentsd does; is it the right server?`);
  }
}
