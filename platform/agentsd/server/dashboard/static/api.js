// Calling the API from a page, in the name of whoever signed in.

class Refused extends Error {
  constructor(status, problem) {
    super(problem.message);
    this.status = status;
  }
}

/** `fetch`, with the session's proof. */
export const signed = (address, options = {}) =>
  fetch(address, { ...options, headers: { "content-type": "application/json", "x-session-proof": localStorage.proof ?? "" } });

/** `signed`, but it throws `Refused`. */
export async function ask(address, options) {
  const answer = await signed(address, options);
  if (answer.ok) return answer;
  const refusal = await answer.json().catch(() => ({ error: { message: `the server answered ${answer.status}` } }));
  throw new Refused(answer.status, refusal.error);
}

/** Sends text as it is to any address of this server, and gives the answer's JSON. Throws `Refused`. */
export async function send(method, address, text) {
  const answer = await ask(address, { method, body: text });
  return answer.status === 204 ? null : answer.json();
}

/** One operation, as in `api("POST", "/runs", {agent})`. */
export const api = (method, path, body) => send(method, `/api/v1${path}`, JSON.stringify(body));

/** The type and data of each event of a stream. An `EventSource` could not send the proof. */
export async function* follow(path) {
  const reader = (await ask(`/api/v1${path}`)).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let pending = "", read; !(read = await reader.read()).done; ) {
    pending += read.value;
    if (!read.value.includes("\n")) continue;
    const frames = pending.split("\n\n");
    pending = frames.pop();
    for (const frame of frames) {
      const [, type, data] = /^event: (.*)\ndata: ([^\n]*)/m.exec(frame) ?? [];
      if (type) yield [type, JSON.parse(data)];
    }
  }
}

export function saveAs(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(element("a", ""), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** Saves what is at an address of this server, under the last part of its path. A link could not send the proof. */
export async function download(address) {
  const name = decodeURIComponent(new URL(address).pathname.split("/").at(-1));
  const answer = await ask(address);
  toast(`Downloading ${name}…`);
  saveAs(name, await answer.blob());
}

/** An element. Strings among its children are text, never markup. */
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function toast(message, kind = "") {
  const note = element("div", `toast ${kind}`, message);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), kind === "bad" ? 10000 : 3000);
}

export function complain(error) {
  if (error.status === 401) location.assign(`/ui/sign-in?next=${encodeURIComponent(location.pathname + location.search)}`);
  else toast(error instanceof TypeError ? "The server cannot be reached." : error.message, "bad");
}

export function confirmed(question) {
  const dialog = document.getElementById("confirm");
  dialog.querySelector("p").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((done) => dialog.addEventListener("close", () => done(dialog.returnValue === "yes"), { once: true }));
}
