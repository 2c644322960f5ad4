// Sends a message, and shows its run as it happens. Once it has ended, the page's own record of it takes over.
import { api, complain, element, follow } from "./api.js";
import { refresh } from "./live.js";

const form = document.getElementById("compose"), saying = document.getElementById("saying");
const { message, send, stop } = form.elements, { agent, thread, user } = form.dataset;
const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
// In a narrow window the page goes on below the conversation.
const unseen = () => form.parentNode.getBoundingClientRect().bottom + 12 - innerHeight;
const atBottom = () => unseen() <= 120;
const toBottom = () => scrollBy(0, unseen());

function watch(id) {
  const turn = element("div", "stack tight"), parts = new Map();
  let after = 0, waitingAt = null;
  saying.append(turn);
  send.disabled = true;
  stop.hidden = false;
  stop.onclick = () => api("POST", `/runs/${id}/cancel`).catch(complain);

  function part(event, kind, make) {
    const key = `${kind} ${event.run} ${event.position}`;
    if (!parts.has(key)) parts.set(key, turn.appendChild(make()));
    return parts.get(key);
  }
  const isOwn = (event) => event.run === id && !event.position.includes("/");
  const reply = (event) => part(event, "reply", () => element("p", "bubble prose"));
  const called = (status) => (event) => {
    const title = () => element("summary", "", element("code", "", event.data.tool), " ", element("span", ""));
    const call = part(event, "call", () => element("details", "used", title()));
    Object.assign(call.querySelector("span"), { className: `badge ${status}`, textContent: status });
    call.append(element("pre", "", shown(event.data.error ?? event.payload)));
  };
  const handlers = {
    "run.queued": (event) => event.run === id && turn.append(element("p", "bubble prose user", event.payload?.message ?? "")),
    "model.delta": (event) => isOwn(event) && (event.data.offset ? reply(event).append(event.payload) : reply(event).replaceChildren(event.payload)),
    "model.finished": (event) => isOwn(event) && event.payload.content && reply(event).replaceChildren(event.payload.content),
    "model.failed": (event) => isOwn(event) && reply(event).remove(),
    "tool.started": called("running"),
    "tool.admitted": called("started"),
    "tool.finished": called("succeeded"),
    "tool.failed": called("failed"),
    "tool.denied": called("denied"),
  };

  async function end(run) {
    if (run.status === "waiting") {
      const waits = run.waits.map((wait) => wait.id).join();
      if (waits !== waitingAt) refresh().then(toBottom);
      waitingAt = waits;
      return setTimeout(listen, 1000);
    }
    await refresh();
    if (document.querySelector(`#said [data-run="${id}"]`)) turn.replaceChildren();
    if (run.error) turn.append(element("p", `notice prose ${run.status}`, run.error));
    send.disabled = false;
    stop.hidden = true;
  }

  // A stream that breaks off, as when the server restarts, is taken up where it stopped.
  async function listen() {
    try {
      for await (const [type, event] of follow(`/runs/${id}/events?after=${after}`)) {
        if (type === "end") return end(event);
        if (!(type in handlers)) continue;
        const following = atBottom();
        after = Math.max(after, event.seq);
        handlers[type](event);
        if (following) toBottom();
      }
    } catch (error) {
      if (error.status < 500) return complain(error);
    }
    setTimeout(listen, 1000);
  }
  listen();
}

async function start(text) {
  if ("host" in form.dataset) return (await api("POST", "/chat", { message: text, thread, wait: false })).run;
  return api("POST", "/runs", { agent, message: text, thread, user: user || null, stream: true });
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (send.disabled) return;
  send.disabled = true;
  try {
    const run = await start(message.value);
    form.reset();
    document.getElementById("opening")?.remove();
    history.replaceState(null, "", `?${new URLSearchParams({ agent, thread, ...(user && { user }), run: run.id })}`);
    watch(run.id);
    toBottom();
  } catch (error) {
    send.disabled = false;
    complain(error);
  }
});

message.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});

if (form.dataset.run) watch(form.dataset.run);
toBottom();
