/** The calling agent's `memory.*` tools, as a running call has them. */

type Expiry = { /** Seconds, or a duration such as "90s" or "7d". */ ttl?: string | number };
type Page = { prefix?: string; after?: string; limit?: number };

/** Each method passes the agent's grants, and throws `ToolError` if it is denied or fails. */
export class Memory {
  /** Any tool of the family, such as "recall". */
  constructor(readonly call: <T = unknown>(name: string, args: object) => Promise<T>) {}

  /** Null if the key is not set. */
  get<T = unknown>(key: string): Promise<T | null> {
    return this.call("get", { key });
  }

  async set(key: string, value: unknown, options?: Expiry): Promise<void> {
    await this.call("set", { key, value, ...options });
  }

  async delete(key: string): Promise<void> {
    await this.call("delete", { key });
  }

  keys(page: Page = {}): Promise<string[]> {
    return this.call("keys", page);
  }

  /** Atomic. Gives the sum. */
  increment(key: string, by = 1, options?: Expiry): Promise<number> {
    return this.call("increment", { key, by, ...options });
  }

  /** Atomic. True if this call saved it. */
  setIfAbsent(key: string, value: unknown, options?: Expiry): Promise<boolean> {
    return this.call("set_if_absent", { key, value, ...options });
  }
}
