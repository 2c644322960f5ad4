/** Dials out to a server, offers it tools, and keeps doing so. */

import { randomUUID } from "node:crypto";
import { hostname } from "node:os";

import WebSocket from "ws";

import { checkedToken, segment, serverAddress } from "../address.js";
import { AgentsdError } from "../errors.js";
import { parse } from "../json.js";
import { pause } from "../pause.js";
import { RunningCall, type Wire } from "./call.js";
import { type Call, encode, type FromServer, MAX_MESSAGE_BYTES, VERSION } from "./protocol.js";
import { specOf, type Tool } from "./tool.js";

const FIRST_PAUSE = 0.1;
const LONGEST_PAUSE = 5;
const PING_MS = 5000;
const MISSED_PINGS = 3;
const FOR_GOOD = 1000;

/** A callback only observes: what it throws is logged. Without the first two, what needs attention is logged. */
export interface HarnessOptions {
  /** By name, without the Toolset's. */
  tools: Record<string, Tool>;
  /** One with the scope `connect:TOOLSET`. It is PLATFORM_TOKEN by default. */
  token?: string;
  /** A connection was accepted. Those that are `unpinned` are not called until they are locked and applied. */
  onRegister?(tools: string[], unpinned: string[]): unknown;
  /** A connection ended, or could not be made. */
  onDisconnect?(reason: string): unknown;
  onCall?(call: Call): unknown;
}

export class Harness {
  readonly #url: string;
  readonly #toolset: string;
  readonly #token: string;
  readonly #options: HarnessOptions;
  readonly #tools: Map<string, Tool>;
  readonly #calls = new Map<string, RunningCall>();
  readonly #wire: Wire = {
    encode: (message) => encode(message, this.#token),
    send: (frame) => this.#socket?.send(frame),
  };
  #socket?: WebSocket;
  /** The same for as long as it remembers its calls. */
  #id = "";

  constructor(server: string, toolset: string, options: HarnessOptions) {
    this.#url = `${serverAddress(server).replace("http", "ws")}/connect/${segment("toolset", toolset)}`;
    this.#toolset = toolset;
    this.#token = checkedToken(options.token);
    this.#options = options;
    this.#tools = new Map(Object.entries(options.tools));
    for (const [name, tool] of this.#tools) {
      if (typeof tool?.run !== "function") throw new AgentsdError(`the tool '${name}' has no \`run\` function`);
    }
  }

  /** Serves until `signal` is aborted. Throws `AgentsdError` if the server refuses the harness. */
  async run({ signal }: { signal?: AbortSignal } = {}): Promise<void> {
    if (this.#id) throw new AgentsdError("the harness is already running");
    this.#id = randomUUID();
    try {
      let said: string | undefined;
      for (let wait = FIRST_PAUSE; !signal?.aborted; wait = Math.min(2 * wait, LONGEST_PAUSE)) {
        const { accepted, reason } = await this.#converse(signal);
        if (signal?.aborted) return;
        if (accepted) wait = FIRST_PAUSE;
        if (this.#options.onDisconnect) tell(() => this.#options.onDisconnect?.(reason));
        else if (accepted || reason !== said) console.warn(`Not connected: ${(said = reason)}. Trying again.`);
        await pause(wait, signal).catch(() => {});
      }
    } finally {
      for (const call of this.#calls.values()) call.release();
      this.#calls.clear();
      this.#id = "";
    }
  }

  /** Serves one connection to its end. */
  #converse(signal?: AbortSignal): Promise<{ accepted: boolean; reason: string }> {
    const registration = this.#registration();
    const socket = new WebSocket(this.#url, {
      headers: { Authorization: `Bearer ${this.#token}` },
      maxPayload: MAX_MESSAGE_BYTES,
      handshakeTimeout: 2 * PING_MS,
    });
    let [accepted, reason, missed] = [false, "the connection was lost", 0];
    let refusal: AgentsdError | undefined;

    const leave = () => {
      socket.close(FOR_GOOD);
      setTimeout(() => socket.terminate(), 1000).unref();
    };
    const pinging = setInterval(() => {
      if (++missed > MISSED_PINGS) socket.terminate();
      else if (socket.readyState === WebSocket.OPEN) socket.ping();
    }, PING_MS);
    signal?.addEventListener("abort", leave);

    socket.on("pong", () => (missed = 0));
    socket.on("error", (error: NodeJS.ErrnoException) => (reason = error.message || String(error.code)));
    socket.on("unexpected-response", (_, { statusCode }) => {
      if (statusCode === 401 || statusCode === 403) {
        refusal = new AgentsdError(`the server refused the token; it needs the scope \`connect:${this.#toolset}\``);
      }
      socket.once("error", () => (reason = `the server answered ${statusCode}`));
      socket.terminate();
    });
    socket.on("open", () => {
      this.#socket = socket;
      socket.send(registration);
      for (const call of this.#calls.values()) call.sendAgain();
    });
    socket.on("message", (frame) => {
      if (socket.readyState !== WebSocket.OPEN) return;
      try {
        const message = parse(frame.toString()) as FromServer;
        accepted ||= message.type === "registered";
        this.#receive(message);
      } catch (cause) {
        refusal =
          cause instanceof AgentsdError
            ? cause
            : new AgentsdError("the server sent no message of the protocol", { cause });
        leave();
      }
    });

    return new Promise((resolve, reject) =>
      socket.on("close", () => {
        this.#socket = undefined;
        clearInterval(pinging);
        signal?.removeEventListener("abort", leave);
        if (refusal) reject(refusal);
        else resolve({ accepted, reason });
      }),
    );
  }

  #receive(message: FromServer): void {
    switch (message.type) {
      case "refused":
        throw new AgentsdError(`the server refused the harness: ${message.message}`);
      case "registered":
        return tell(() => (this.#options.onRegister ?? warnOfUnpinned)([...this.#tools.keys()], message.unpinned));
      case "reply":
        return this.#calls.get(message.id)?.receive(message);
      case "release":
        this.#calls.get(message.id)?.release();
        this.#calls.delete(message.id);
        return;
      case "call": {
        const call = new RunningCall(message, this.#wire);
        this.#calls.set(message.id, call);
        tell(() => this.#options.onCall?.(message));
        void call.make(this.#tools.get(message.tool));
      }
    }
  }

  /** Calls come and go only over a connection, so the list is still true when the next one opens. */
  #registration(): string {
    const tools = [...this.#tools].map(([name, tool]) => specOf(name, tool));
    const calls = [...this.#calls.keys()];
    return this.#wire.encode({
      type: "register",
      protocol: VERSION,
      harness: this.#id,
      tools,
      calls,
      host: hostname(),
    });
  }
}

function warnOfUnpinned(_: string[], unpinned: string[]): void {
  if (!unpinned.length) return;
  const advice = "Run `platform tools lock` and `platform apply` with the project's files.";
  console.warn(`New or changed, and so not called yet: ${unpinned.join(", ")}. ${advice}`);
}

function tell(callback: () => unknown): void {
  (async () => callback())().catch((error) => console.error("a callback of the harness failed:", error));
}
