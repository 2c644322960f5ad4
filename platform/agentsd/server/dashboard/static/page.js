// What every page has: the menu's buttons, the keys, and staying current.
import "./actions.js";
import { api, complain, send } from "./api.js";
import { keepCurrent, showTimes } from "./live.js";

const byId = (id) => document.getElementById(id);

byId("theme").onclick = () => {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
};
byId("show-keys").onclick = () => byId("keys").showModal();
byId("print")?.addEventListener("click", () => print());
byId("sign-out").onclick = () =>
  send("POST", "/ui/sign-out").then(() => (localStorage.removeItem("proof"), location.assign("/")), complain);

function moveBy(step) {
  const rows = [...document.querySelectorAll("main :is(tbody tr, [data-row])")].filter((row) => row.querySelector("a, summary"));
  const now = rows.findLastIndex((row) => row.contains(document.activeElement));
  rows[Math.max(0, now + step)]?.querySelector("a, summary").focus();
}

let previous = "";
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target.closest(".filters, #compose")) return event.target.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog")) return;
  const key = event.key, going = previous === "g";
  previous = key;
  if (going) document.querySelector(`.side [data-key="${CSS.escape(key)}"]`)?.click();
  else if (key === "j" || key === "k") moveBy(key === "j" ? 1 : -1);
  else if (key === "?") byId("keys").showModal();
  else if (key === "/") {
    event.preventDefault();
    document.querySelector("main :is(input[type=search], .filters select)")?.focus();
  }
});

let countedAt = -Infinity;
async function countPending() {
  if (!byId("pending")) return;
  countedAt = performance.now();
  const { length } = await api("GET", "/approvals?limit=10").catch(() => []);
  Object.assign(byId("pending"), { textContent: length > 9 ? "9+" : length, hidden: !length });
}

document.querySelector(".side [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
showTimes();
countPending();
addEventListener("acted", countPending);
keepCurrent(() => performance.now() - countedAt > 4000 && countPending());
