// What can be done to steps, from the canvas and from the forms alike.
import { complain, confirmed, toast } from "../api.js";
import { remove, set } from "./draft.js";

const STEMS = { llm: "ask", agent_loop: "work", tool: "call", value: "shape" };

export const afterOf = (draft, name) => [draft.at(["steps", name, "after"]) ?? []].flat();
export const readersOf = (draft, name) => draft.view.links.filter((it) => it.reads && it.source === name);

export function freeName(stem, taken) {
  let name = stem;
  for (let count = 2; Object.hasOwn(taken, name); count++) name = `${stem}_${count}`;
  return name;
}

/** Gives the new step's name. */
export async function addStep(draft, kind, after) {
  let name;
  const step = { [kind]: "", ...(after && { after: [after] }) };
  await draft.edit(() => [set(["steps", (name = freeName(STEMS[kind], draft.steps))], step)]);
  return name;
}

/** Whether a step waits for another, however indirectly. Each step counts as waiting for itself. */
export function waitsFor(draft, name, other) {
  const reached = new Set([name]);
  for (const step of reached) for (const it of draft.view.links) if (it.target === step) reached.add(it.source);
  return reached.has(other);
}

export function connect(draft, source, target) {
  if (waitsFor(draft, source, target)) return toast(`${source} and ${target} would wait for each other.`, "bad");
  if (draft.view.links.some((it) => it.source === source && it.target === target)) return toast(`${target} already waits for ${source}.`);
  return draft.edit(() => [set(["steps", target, "after"], [...afterOf(draft, target), source])]).catch(complain);
}

export function disconnect(draft, source, target) {
  const place = ["steps", target, "after"];
  if (!afterOf(draft, target).includes(source)) return toast(`${target} waits for ${source} through a template. Change that to disconnect them.`);
  return draft.edit(() => {
    const rest = afterOf(draft, target).filter((it) => it !== source);
    return [rest.length ? set(place, rest) : remove(place)];
  }).catch(complain);
}

export async function removeStep(draft, name) {
  const readers = readersOf(draft, name).map((it) => it.target);
  if (readers.length && !(await confirmed(`The result of ${name} is read by ${readers.join(", ")}. Remove it anyway?`))) return;
  await draft.edit(() => [remove(["steps", name])]).catch(complain);
}
