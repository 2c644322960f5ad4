/** JSON in which an integer that a number would round, such as a long id, is a bigint. */

/** Node 22 has these, and TypeScript's library does not yet. */
declare const JSON: {
  parse(text: string, reviver?: (key: string, value: unknown, context?: { source?: string }) => unknown): unknown;
  rawJSON(text: string): unknown;
};

export function parse(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text); // a reviver takes several times as long
  return JSON.parse(text, (_, value, { source = "" } = {}) =>
    !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value,
  );
}

/** A replacer for `JSON.stringify`. */
export function withBigints(_: string, value: unknown): unknown {
  return typeof value === "bigint" ? JSON.rawJSON(String(value)) : value;
}
