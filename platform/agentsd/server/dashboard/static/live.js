// Keeps a page current: fetches it again, and changes only what differs in the parts marked `data-live`.
import { signed } from "./api.js";

const UNITS = [[86400, "d"], [3600, "h"], [60, "m"], [1, "s"]];
let underWay = null, next = null;

export function showTimes(root = document) {
  for (const time of root.querySelectorAll("time[datetime]")) {
    const at = new Date(time.dateTime), gone = (Date.now() - at) / 1000;
    const [size, unit] = UNITS.find(([size]) => Math.abs(gone) >= size) ?? UNITS.at(-1);
    const amount = (gone > -1 ? Math.floor : Math.round)(Math.abs(gone) / size) + unit;
    time.title ||= at.toLocaleString();
    time.textContent = gone > -1 ? `${amount} ago` : `in ${amount}`;
  }
}

// What the reader has opened, typed or selected stays. An element with another id is replaced whole, so that a button
// under a finger never comes to stand for something else.
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  const wanted = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...old.children]) if (child.id && !wanted.has(child.id)) child.remove();
  const known = new Map([...old.children].map((child) => [child.id, child]));
  let place = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const match = child.id ? known.get(child.id) : place?.id ? null : place;
    if (match && match === place) place = place.nextSibling;
    else old.insertBefore(match ?? child, place);
    if (match) morph(match, child);
  }
  while (place?.nextSibling) place.nextSibling.remove();
  place?.remove();
}

async function fetchAgain() {
  const answer = await signed(location.href).catch(() => null);
  document.body.classList.toggle("offline", !answer);
  if (answer?.status === 401) location.reload();
  const page = answer?.ok && (await answer.text().catch(() => null));
  if (!page) return;
  const fresh = new DOMParser().parseFromString(page, "text/html");
  showTimes(fresh);
  for (const part of document.querySelectorAll("[data-live]")) {
    const newer = fresh.getElementById(part.id);
    if (newer) morph(part, newer);
  }
}

/** However often it is called, one fetch is under way and one more follows it. */
export function refresh() {
  if (!underWay) return (underWay = fetchAgain().finally(() => (underWay = null)));
  return (next ??= underWay.then(() => ((next = null), refresh())));
}

/** `data-live` holds the seconds between refreshes, or 0. A slow page waits longer, and a hidden one does not ask. */
export async function keepCurrent(also) {
  for (let took = 0, last = performance.now(); ; ) {
    await new Promise((wake) => setTimeout(wake, 200));
    const periods = [...document.querySelectorAll("[data-live]")].map((part) => Number(part.dataset.live)).filter(Boolean);
    const now = performance.now();
    if (document.hidden || now - last < Math.max(Math.min(...periods, 10) * 1000, 3 * took)) continue;
    await (periods.length ? refresh() : showTimes());
    last = performance.now();
    took = last - now;
    also();
  }
}
