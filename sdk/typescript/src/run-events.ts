/** Turns the frames of a run's stream into its events. */

import { DESCRIBED_EVENTS } from "./generated/routes.js";
import type { Frame } from "./streams.js";
import type { RunEvent, Schemas } from "./types.js";

/** A new connection is sent an unfinished reply from its start, so pieces that were already given are dropped. */
export async function* runEvents(frames: AsyncIterable<Frame>): AsyncGenerator<RunEvent, void> {
  const heard = new Map<string, number>();
  for await (const frame of frames) {
    const { run, position, data } = frame.data as Schemas["Event"];
    const place = `${run} ${position}`;
    if (frame.event === "model.delta") {
      const offset = data.offset as number;
      if (offset <= (heard.get(place) ?? -1)) continue;
      heard.set(place, offset);
    } else if (["model.started", "model.finished", "model.failed"].includes(frame.event)) {
      heard.delete(place);
    }
    yield (DESCRIBED_EVENTS.includes(frame.event) ? frame : { ...frame, event: "other" }) as RunEvent;
  }
}
