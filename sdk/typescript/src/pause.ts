/** Waits between half of `seconds` and all of it, so that clients do not come back at once. An abort rejects it. */
export function pause(seconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      if (signal?.aborted) reject(signal.reason);
      else resolve();
    };
    const timer = setTimeout(end, seconds * (500 + 500 * Math.random()));
    signal?.addEventListener("abort", end);
  });
}
