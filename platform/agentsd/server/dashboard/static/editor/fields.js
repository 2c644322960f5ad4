// Makes a form's fields from JSON Schemas. Each field edits one place in the skill, and an empty one removes its key.
import { element } from "../api.js";
import { isMapping, remove, set } from "./draft.js";

const PAUSE = 350;
const LONG = ["llm", "agent_loop", "guide", "value", "output", "schema"];
const waiting = new Map();
let fieldsMade = 0;

export const isTyping = () => waiting.size > 0;

/** Sends what has been typed without waiting for a pause. */
export const flush = () => [...waiting.values()].forEach((send) => send());

/** Text in which `code` is marked as the schemas' descriptions mark it. */
export const prose = (className, text) => element("span", className, ...text.split("`").map((part, at) => (at % 2 ? element("code", "", part) : part)));

/** The shapes that a schema allows, but for null and for a var in place of the value. */
function shapes(schema, root, depth = 0) {
  if (!isMapping(schema) || depth > 8) return [{}];
  if (schema.$ref) return shapes(schema.$ref.split("/").slice(1).reduce((it, key) => it?.[key], root), root, depth + 1);
  const members = schema.anyOf ?? schema.oneOf ?? (Array.isArray(schema.type) && schema.type.map((type) => ({ ...schema, type })));
  if (members) return members.flatMap((it) => shapes(it, root, depth + 1));
  return schema.type === "null" || schema.pattern === "\\{\\{" ? [] : [schema];
}

const isPrompt = (kinds) => kinds.some((it) => it.required?.join() === "file") && kinds.some((it) => it.type === "string");

/** What typed text stands for: itself, unless it is JSON that the field takes. */
function read(text, kinds) {
  const takes = (type) => kinds.some((it) => (!it.type && !it.enum) || it.type === type || (type === "number" && it.type === "integer"));
  if (kinds.every((it) => it.type === "string") || (isPrompt(kinds) && !/^\{\s*"file"/.test(text))) return text;
  let value;
  try {
    value = JSON.parse(text);
  } catch {
    if (/^\s*(\{\s*"|\[\s*["{\[\d])/.test(text)) throw new Error("This is not complete JSON, so it is not in the draft yet.");
    return text;
  }
  JSON.stringify(value, (_, it) => {
    if (typeof it === "number" && Math.abs(it) > Number.MAX_SAFE_INTEGER) throw new Error("A number this large must be edited in the file, or be quoted.");
    return it;
  });
  return typeof value === "string" || takes(Array.isArray(value) ? "array" : typeof value) ? value : text;
}

/** The text that `read` turns into the value. */
function written(value, kinds) {
  if (value === undefined) return "";
  try {
    if (typeof value === "string" && read(value, kinds) === value) return value;
  } catch {
    // It only looks like JSON, so it is shown in quotes.
  }
  const line = JSON.stringify(value);
  return line.length > 44 ? JSON.stringify(value, null, 2) : line;
}

/** A labelled control, with room for the findings at its place. `field.refuse` shows why an edit was not made. */
export function labelled(label, place, control, help) {
  const name = element("label", "", label), refusal = element("div", "ed-note error");
  name.htmlFor = control.id = `field-${++fieldsMade}`;
  const notes = element("div", "ed-notes"), about = element("div", "", refusal, notes, help ? prose("ed-help", help) : "");
  control.setAttribute("aria-describedby", (about.id = `${control.id}-about`));
  const made = element("div", "ed-field", name, control, about);
  return Object.assign(made, { place, notes, control, refuse: (error) => (refusal.textContent = error?.message ?? "") });
}

/** `options`: the `root` that references start from, `label`, `required`, `choices` to suggest, and `then`, called after an edit. */
export function field(draft, place, schema, options = {}) {
  const { root = schema, label = place.at(-1), required = false, choices, then } = options;
  const kinds = shapes(schema, root), value = draft.at(place), [only] = kinds.length === 1 ? kinds : [];
  const help = schema.description ?? only?.description;
  if (only?.properties && only.additionalProperties === false && (value === undefined || isMapping(value))) return section(draft, place, only, root, help);
  if (isPrompt(kinds) && isMapping(value)) return promptFile(draft, place);

  const listed = only?.enum ?? (only?.type === "boolean" ? [true, false] : null);
  const isChoice = listed && (value === undefined || listed.includes(value));
  const control = isChoice ? element("select", "") : element(choices ? "input" : "textarea", "mono");
  const preset = [undefined, null, ""].includes(schema.default) || isMapping(schema.default) ? "" : written(schema.default, kinds);
  if (isChoice) control.append(new Option(preset ? `default (${preset})` : "", ""), ...listed.map((it) => new Option(written(it, kinds))));
  else Object.assign(control, { placeholder: preset || only?.type || "", spellcheck: false, autocomplete: "off", rows: 1 });
  control.value = written(value, kinds);

  const made = labelled(label, place, control, help);
  made.classList.toggle("long", LONG.includes(label));
  made.classList.toggle("required", required);
  if (choices) {
    const list = element("datalist", "", ...choices.map(([name, about]) => new Option(about, name)));
    control.setAttribute("list", (list.id = `${control.id}-list`));
    made.append(list);
  }

  const edits = (text) => {
    if (["steps", "inputs"].includes(place[0]) && place.length > 1 && draft.at(place.slice(0, 2)) === undefined) return []; // it is gone
    if (text !== "" || (required && place.at(-2) !== "with")) return [set(place, read(text, kinds))];
    const isLastArgument = place.at(-2) === "with" && Object.keys(draft.at(place.slice(0, -1)) ?? {}).join() === place.at(-1);
    return [remove(isLastArgument ? place.slice(0, -1) : place)];
  };
  let timer;
  const send = () => {
    clearTimeout(timer);
    if (!waiting.delete(control)) return;
    const text = control.value;
    draft.edit(() => edits(text), control).then(() => (made.refuse(), then?.()), made.refuse);
  };
  control.oninput = () => (waiting.set(control, send), clearTimeout(timer), (timer = setTimeout(send, isChoice ? 0 : PAUSE)));
  control.onblur = send;
  return made;
}

/** A field for each of a schema's properties that `keys` names. */
export function fields(draft, place, schema, root, keys = Object.keys(schema.properties ?? {})) {
  const isRequired = (key) => schema.required?.includes(key) ?? false;
  return keys.map((key) => field(draft, [...place, key], schema.properties?.[key] ?? {}, { root, required: isRequired(key) }));
}

function promptFile(draft, place) {
  const schema = { type: "string", description: "The prompt is in this file, which the editor leaves alone." };
  const made = field(draft, [...place, "file"], schema, { label: `${place.at(-1)} (file)`, required: true });
  const onclick = () => draft.edit(() => [set(place, "")]).catch(made.refuse);
  made.append(Object.assign(element("button", "", "Write a prompt here instead"), { onclick }));
  return Object.assign(made, { place });
}

/** A mapping with keys of its own, such as `retry`, which is there or not. */
function section(draft, place, schema, root, help) {
  const box = Object.assign(element("input", ""), { type: "checkbox", checked: draft.at(place) !== undefined });
  const made = labelled(place.at(-1), place, box, help);
  made.classList.add("ed-switch");
  box.onchange = () => {
    const edit = box.checked ? set(place, {}) : remove(place);
    draft.edit(() => [edit]).catch((error) => (made.refuse(error), (box.checked = !box.checked)));
  };
  if (box.checked) made.append(element("div", "ed-nested", ...fields(draft, place, schema, root)));
  return made;
}
