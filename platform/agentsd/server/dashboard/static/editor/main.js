// Puts the skill editor together.
import { api, complain, element } from "../api.js";
import { Canvas } from "./canvas.js";
import { Draft } from "./draft.js";
import { flush, isTyping } from "./fields.js";
import { Inspector, note } from "./inspector.js";
import { review } from "./review.js";

const byId = (id) => document.getElementById(id);
const source = JSON.parse(byId("editor").dataset.source);
const [view, forms] = await Promise.all([api("POST", "/editor/edit", { draft: source.draft }), api("GET", "/editor/forms")]).catch((error) => {
  complain(error);
  throw error;
});
const draft = new Draft(view, Boolean(source.read_only));
const canvas = new Canvas(draft, select), inspector = new Inspector(draft, forms, select);

/** The address names the chosen step, if there is such a step. */
function choose(name) {
  canvas.selected = name !== null && Object.hasOwn(draft.steps, name) ? name : null;
  const hash = canvas.selected ? `#${canvas.selected}` : "";
  if (hash !== location.hash) history.replaceState(null, "", location.pathname + hash);
}

function select(name, focus = false) {
  flush();
  choose(name);
  canvas.mark();
  canvas.reveal();
  inspector.draw(canvas.selected);
  if (focus) inspector.focus();
}

function problem({ place, diagnostic }) {
  const where = place ? place.join(".") : diagnostic.file ? `${diagnostic.file}:${diagnostic.line}` : "";
  const row = element(place ? "button" : "div", "ed-problem", element("span", "mono muted", where), note(diagnostic));
  if (place) row.onclick = () => (select(place[0] === "steps" ? (place[1] ?? null) : null), inspector.focus(place));
  return row;
}

draft.addEventListener("changed", ({ detail: { field, edits } }) => {
  const renamed = edits.find((it) => it.among === "steps" && it.old === canvas.selected);
  choose(renamed?.new ?? canvas.selected);
  canvas.draw();
  if (field?.isConnected) inspector.refresh();
  else inspector.draw(canvas.selected, renamed && true);
});
draft.addEventListener("checked", () => {
  canvas.mark();
  inspector.mark();
  byId("problems").replaceChildren(...(draft.findings.length ? draft.findings.map(problem) : [element("span", "badge good", "No problems")]));
});
draft.addEventListener("settled", () => {
  byId("undo").disabled = !draft.past.length;
  byId("redo").disabled = !draft.future.length;
  if (byId("unsaved")) byId("unsaved").hidden = !draft.unsaved;
});

byId("undo").onclick = () => (flush(), draft.undo());
byId("redo").onclick = () => (flush(), draft.redo());
byId("review").onclick = () => (flush(), draft.inTurn(() => review(draft)).catch(complain));
addEventListener("beforeunload", (event) => (draft.unsaved || isTyping()) && event.preventDefault());
addEventListener("keydown", (event) => {
  if (document.querySelector("dialog[open]")) return;
  if (event.key === "Escape" && byId("inspector").contains(event.target)) return canvas.reveal(true);
  if (!(event.ctrlKey || event.metaKey) || draft.readOnly) return;
  const key = event.key.toLowerCase(), inText = event.target.matches("input:not([type=checkbox]), textarea");
  const action = key === "s" ? "review" : key === "z" && !inText && (event.shiftKey ? "redo" : "undo");
  if (action) event.preventDefault(), byId(action).onclick();
});

canvas.draw();
select(location.hash.slice(1) || null);
draft.check();
