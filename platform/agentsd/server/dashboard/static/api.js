// Calling the API from a page, in the name of whoever signed in.

export class Refused extends Error {
  constructor(status, problem) {
    super(problem.message);
    this.status = status;
    this.diagnostics = problem.diagnostics ?? [];
  }
}

/** Sends text as it is to any address of this server, and gives the answer's JSON. Throws `Refused`. */
export async function send(method, address, text) {
  const headers = { "content-type": "application/json", "x-session-proof": localStorage.proof ?? "" };
  const answer = await fetch(address, { method, headers, body: text });
  if (answer.ok) return answer.status === 204 ? null : answer.json();
  const refusal = await answer.json().catch(() => ({ error: { message: `the server answered ${answer.status}` } }));
  throw new Refused(answer.status, refusal.error);
}

/** One operation, as in `api("POST", "/runs", {agent})`. */
export const api = (method, path, body) => send(method, `/api/v1${path}`, JSON.stringify(body));

/** Follows a stream with a handler for each type of event, until its `end` or until the result is closed. */
export function follow(path, handlers) {
  const source = new EventSource(`/api/v1${path}`);
  source.addEventListener("end", () => source.close());
  for (const [type, handle] of Object.entries(handlers)) {
    source.addEventListener(type, (event) => event.data && handle(JSON.parse(event.data)));
  }
  return source;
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
