// The draft and its history. The server makes each edit, one after another, and the page shows what it answers.
import { api } from "../api.js";

export const KINDS = { llm: "LlmStep", agent_loop: "LoopStep", tool: "ToolStep", value: "ValueStep" };
export const isMapping = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
export const kindOf = (step) => (isMapping(step) ? Object.keys(KINDS).find((kind) => kind in step) : undefined);
export const set = (place, value) => ({ op: "set", place, value });
export const remove = (place) => ({ op: "remove", place });
export const isUnder = (place, holder) => holder.every((key, at) => place?.[at] === key);

export class Draft extends EventTarget {
  findings = [];
  past = [];
  future = [];
  #queue = Promise.resolve();
  #underWay = 0;
  #checking = false;
  #typingIn = null;

  constructor(view, readOnly) {
    super();
    Object.assign(this, { view, readOnly, saved: view.draft });
  }

  at(place) {
    return place.reduce((value, key) => (value && typeof value === "object" && Object.hasOwn(value, key) ? value[key] : undefined), this.view.skill);
  }

  get steps() {
    return isMapping(this.view.skill.steps) ? this.view.skill.steps : {};
  }

  /** What undoing goes back to may be older than the last save, so the file's hash is that save's. */
  get file() {
    return { ...this.view.draft, replaces: this.saved.replaces };
  }

  get unsaved() {
    return this.#underWay > 0 || this.view.draft.content !== this.saved.content;
  }

  /** `plan` gives the edits once those before it are made. Those typed in one `field` in a row are undone together. */
  edit(plan, field = null) {
    return this.inTurn(async () => {
      if (this.readOnly) return;
      const edits = plan(), view = await api("POST", "/editor/edit", { draft: this.file, edits });
      if (view.draft.content === this.view.draft.content) return;
      if (!field || field !== this.#typingIn) this.past.push(this.view);
      this.future = [];
      this.#show(view, field, edits);
    });
  }

  undo() {
    return this.inTurn(() => this.past.length && (this.future.push(this.view), this.#show(this.past.pop())));
  }

  redo() {
    return this.inTurn(() => this.future.length && (this.past.push(this.view), this.#show(this.future.pop())));
  }

  inTurn(work) {
    this.#underWay++;
    const done = this.#queue.then(work).finally(() => (this.#underWay--, this.#tell("settled")));
    this.#queue = done.catch(() => {});
    return done;
  }

  /** One check is under way at a time, and only the answer for the latest text is shown. */
  async check() {
    if (this.#checking || this.readOnly) return;
    const asked = this.view;
    this.#checking = true;
    const found = await api("POST", "/editor/check", { draft: this.file }).catch((error) => [
      { place: null, diagnostic: { severity: "error", message: `The skill cannot be checked: ${error.message}` } },
    ]);
    this.#checking = false;
    if (asked !== this.view) return this.check();
    this.findings = found;
    this.#tell("checked");
  }

  #show(view, field = null, edits = []) {
    this.view = view;
    this.#typingIn = field;
    this.#tell("changed", { field, edits });
    this.check();
  }

  #tell(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}
