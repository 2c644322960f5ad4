/** Names for the types that are generated from the OpenAPI document. */

import type { components, operations } from "./generated/api.js";

export type Schemas = components["schemas"];
export type Run = Schemas["Run"];
export type Wait = Schemas["Wait"];

type Responses<O extends keyof operations> = operations[O]["responses"];
type Content<O extends keyof operations> = Responses<O> extends { 200: { content: infer C } } ? C : undefined;
type Having<Shape> = { [O in keyof operations]: Responses<O> extends { 200: Shape } ? O : never }[keyof operations];

export type Stream = Having<{ content: { "text/event-stream": unknown } }>;
export type Paged = Having<{ headers: { Link?: string }; content: { "application/json": unknown[] } }>;
export type Operation = Exclude<keyof operations, Stream>;

type Body<O extends keyof operations> = {
  [K in keyof operations[O] as K extends "requestBody" ? "body" : never]: NonNullable<operations[O][K]> extends {
    content: { "application/json": infer B };
  }
    ? B
    : never;
};

/** An operation's `path`, `query` and `body`. */
export type Arguments<O extends keyof operations> = Pick<operations[O]["parameters"], "path" | "query"> & Body<O>;
export type Query<O extends keyof operations> = NonNullable<operations[O]["parameters"]["query"]>;
export type Result<O extends Operation> =
  Content<O> extends { "application/json": infer R } ? R : Content<O> extends undefined ? void : Blob;
export type Item<O extends Paged> = Content<O> extends { "application/json": (infer I)[] } ? I : never;

type Described<E> = E extends { event: infer Name }
  ? string extends Name
    ? never
    : Name extends "error"
      ? never
      : E
  : never;

/** `event` tells the shape of `data`. For "other", `data.type` has the event's own type. */
export type RunEvent = Described<Schemas["RunStreamEvent"]> | { id?: string; event: "other"; data: Schemas["Event"] };
