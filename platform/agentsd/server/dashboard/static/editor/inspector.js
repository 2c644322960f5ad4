// The form of the chosen step, or of the skill itself, with each finding at its field.
import { complain, element } from "../api.js";
import { isMapping, isUnder, kindOf, KINDS, remove, set } from "./draft.js";
import { field, fields, isTyping, labelled, prose } from "./fields.js";
import { afterOf, connect, disconnect, freeName, removeStep, waitsFor } from "./steps.js";

const panel = document.getElementById("inspector");
const USUAL = ["description", "when", "each", "schema", "tools"];

function button(label, className, onclick, name = label) {
  return Object.assign(element("button", className, label), { type: "button", onclick, ariaLabel: name });
}

export function note({ severity, message, hint }) {
  return element("div", `ed-note ${severity}`, prose("", message), hint ? prose("muted", ` · ${hint}`) : "");
}

export class Inspector {
  #shown;

  constructor(draft, forms, onSelect) {
    Object.assign(this, { draft, onSelect, root: forms.schema, tools: new Map(forms.tools.map((it) => [it.name, it])) });
  }

  /** The same form drawn again keeps its focus, what is being typed, and what was unfolded. */
  draw(name, again = name === this.#shown) {
    const all = () => [...panel.querySelectorAll(".ed-field")], before = all(), hadFocus = again && panel.contains(document.activeElement);
    const focused = hadFocus && before.find((it) => it.control === document.activeElement), typing = focused && isTyping();
    const open = again && panel.querySelector("details")?.open, scrolled = again ? panel.parentNode.scrollTop : 0;
    const general = Object.assign(element("div", "ed-notes ed-general"), { place: name === null ? [] : ["steps", name] });
    const [head, ...parts] = name === null ? this.#skill() : this.#step(name);
    const form = element("fieldset", "ed-form", Object.assign(general, { notes: general }), ...parts);
    panel.replaceChildren(head, Object.assign(form, { disabled: this.draft.readOnly }));
    this.#shown = name;
    if (open) panel.querySelector("details")?.setAttribute("open", "");
    panel.parentNode.scrollTop = scrolled;
    this.mark();
    const twin = focused && (all().find((it) => it.place && `${it.place}` === `${focused.place}`) ?? all()[before.indexOf(focused)]);
    if (twin && typing) twin.control.value = focused.control.value, twin.control.oninput?.();
    twin?.closest?.("details")?.setAttribute("open", "");
    if (hadFocus) (twin?.control ?? panel.querySelector("button, textarea"))?.focus({ preventScroll: true });
  }

  mark() {
    for (const notes of panel.querySelectorAll(".ed-notes")) notes.replaceChildren();
    for (const { place, diagnostic } of this.draft.findings) {
      if (this.#shown === null && place?.[0] === "steps" && place.length > 1) continue;
      const holder = this.#holder(place);
      holder?.notes.append(note(diagnostic));
      holder?.closest("details")?.setAttribute("open", "");
    }
    for (const it of panel.querySelectorAll(".ed-field")) it.control.ariaInvalid = Boolean(it.notes.querySelector(".error"));
  }

  focus(place) {
    const holder = (place && this.#holder(place)?.control) || panel.querySelector(".required > :is(input, textarea)");
    (holder ?? panel.querySelector("input, textarea"))?.focus();
  }

  #holder(place) {
    const holders = [...panel.querySelectorAll(".ed-field, .ed-general")].filter((it) => place && it.place && isUnder(place, it.place));
    return holders.sort((one, other) => other.place.length - one.place.length)[0];
  }

  #skill() {
    const { draft, root } = this, { inputs = {}, guide } = draft.view.skill;
    const own = (...keys) => fields(draft, [], root, root, keys), head = element("header", "", element("h2", "", "Skill"));
    if (guide !== undefined) return [head, ...own("description", "guide")];
    const add = () => draft.edit(() => [set(["inputs", freeName("input", draft.at(["inputs"]) ?? {})], "string")]).catch(complain);
    const rows = isMapping(inputs) ? [element("h3", "", "Inputs"), ...Object.keys(inputs).map((it) => this.#input(it)), prose("ed-help", root.properties.inputs.description), button("Add an input", "", add)] : own("inputs");
    return [head, ...own("description"), ...rows, ...own("output", "internal")];
  }

  #input(name) {
    const place = ["inputs", name], schema = this.root.properties.inputs.anyOf[0].additionalProperties;
    const choices = isMapping(this.draft.at(place)) ? undefined : schema.anyOf[0].enum.map((it) => [it, ""]);
    const type = field(this.draft, place, schema, { label: "type", required: true, choices });
    const drop = button("×", "quiet", () => this.draft.edit(() => [remove(place)]).catch(complain), `Remove the input ${name}`);
    return element("div", "ed-input", this.#name("inputs", name), type, drop);
  }

  #name(among, old) {
    const control = Object.assign(element("input", "mono"), { value: old, spellcheck: false }), made = labelled("name", null, control);
    let asked = old;
    control.onchange = () => {
      const name = control.value.trim(), isNews = name !== asked; // a browser tells of a change again when the form is redrawn
      asked = name;
      if (name === old) made.refuse();
      else if (isNews) this.draft.edit(() => [{ op: "rename", among, old, new: name }]).catch(made.refuse);
    };
    return made;
  }

  #step(name) {
    const { draft, root } = this, place = ["steps", name], step = draft.at(place), kind = kindOf(step);
    const title = Object.assign(element("h2", "", kind ?? "step"), { title: root.definitions[KINDS[kind]]?.description ?? "" });
    const head = element("header", "", button("‹ Skill", "quiet", () => this.onSelect(null, true), "Back to the skill"), title);
    if (!draft.readOnly) head.append(button("Remove", "quiet danger push", () => removeStep(draft, name)));
    head.dataset.kind = kind ?? "";
    if (!kind) return [head, this.#name("steps", name), field(draft, place, {}, { label: "value", required: true })];

    const schema = root.definitions[KINDS[kind]], own = (keys) => fields(draft, place, schema, root, keys);
    const others = [...new Set([...Object.keys(schema.properties), ...Object.keys(step)])].filter((key) => ![kind, "after", kind === "tool" && "with"].includes(key));
    const isUsual = (key) => key in step || USUAL.includes(key);
    const more = element("details", "", element("summary", "", "More options"), element("div", "ed-nested", ...own(others.filter((key) => !isUsual(key)))));
    return [head, this.#name("steps", name), ...(kind === "tool" ? this.#call(place, schema) : own([kind])), this.#after(name), ...own(others.filter(isUsual)), more];
  }

  /** The tool, and a field for each of its arguments. */
  #call(place, schema) {
    const { draft } = this, holder = [...place, "with"], box = element("div", "ed-nested");
    const fill = () => {
      const tool = this.tools.get(draft.at([...place, "tool"])), given = draft.at(holder) ?? {};
      if (box.childElementCount && box.tool === tool) return;
      box.tool = tool;
      const keys = [...new Set([...Object.keys(tool?.input.properties ?? {}), ...Object.keys(given)])];
      const isOpen = !tool || !isMapping(given) || (!keys.length && tool.input.additionalProperties !== false);
      const whole = () => [field(draft, holder, schema.properties.with, { root: this.root })];
      const about = tool ? element("p", "muted", element("span", "tag", tool.effect), " ", prose("", tool.description)) : "";
      box.replaceChildren(about, ...(isOpen ? whole() : fields(draft, holder, tool.input, tool.input, keys)));
    };
    fill();
    const choices = [...this.tools.values()].map((it) => [it.name, it.description]);
    return [field(draft, [...place, "tool"], { type: "string" }, { required: true, choices, then: () => (fill(), this.mark()) }), box];
  }

  #after(name) {
    const { draft } = this, place = ["steps", name, "after"], after = afterOf(draft, name);
    if (after.some((it) => typeof it !== "string" || it.includes("{{"))) return field(draft, place, {});
    const chips = element("div", "row"), control = element("select", ""), made = labelled("after", place, control);
    made.refresh = () => {
      const read = draft.view.links.filter((it) => it.target === name && it.reads && !after.includes(it.source)).map((it) => it.source);
      const free = Object.keys(draft.steps).filter((it) => ![...after, ...read].includes(it) && !waitsFor(draft, it, name));
      control.replaceChildren(new Option("Also wait for…", ""), ...free.map((it) => new Option(it)));
      chips.replaceChildren(
        ...read.map((it) => Object.assign(element("span", "ed-chip", `reads ${it}`), { title: "A template refers to it" })),
        ...after.map((it) => button(`${it} ×`, "ed-chip", () => disconnect(draft, it, name), `Disconnect ${it}`)));
    };
    made.refresh();
    control.onchange = () => control.value && connect(draft, control.value, name);
    control.before(chips);
    return made;
  }

  /** What is typed in one field may change what the step reads. */
  refresh() {
    for (const it of panel.querySelectorAll(".ed-field")) it.refresh?.();
  }
}
