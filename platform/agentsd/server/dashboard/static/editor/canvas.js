// Draws the steps and their links, and lets the pointer and the keys work on them.
import { complain, element } from "../api.js";
import { isUnder, kindOf } from "./draft.js";
import { curve, HEIGHT, layout, pathOf, WIDTH } from "./layout.js";
import { addStep, connect, disconnect, removeStep } from "./steps.js";

const canvas = document.getElementById("canvas"), graph = document.getElementById("graph");
const MARKS = ["when", "each", "repeat", "retry"];
const ARROWS = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] };

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const stepAt = (event) => document.elementFromPoint(event.clientX, event.clientY)?.closest(".ed-step");

/** Follows the pointer once it has moved a little, marking the step under it. Escape gives up. */
function drag(start, { move, drop, end }) {
  if (start.button) return;
  const stop = new AbortController(), options = { signal: stop.signal };
  let moved = false, over;
  const finish = () => (stop.abort(), over?.classList.remove("over"), end());
  addEventListener("pointermove", (event) => {
    moved ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > 4;
    if (!moved) return;
    over?.classList.remove("over");
    (over = stepAt(event))?.classList.add("over");
    move(event);
  }, options);
  addEventListener("pointerup", (event) => {
    finish();
    if (!moved) return;
    addEventListener("click", (click) => click.stopPropagation(), { capture: true, once: true, signal: AbortSignal.timeout(0) });
    drop(event, stepAt(event)?.dataset.step);
  }, options);
  addEventListener("pointercancel", finish, options);
  addEventListener("keydown", (event) => event.key === "Escape" && finish(), options);
}

export class Canvas {
  selected = null;

  /** `onSelect` is told the step that is chosen, or null, and whether its form should take the focus. */
  constructor(draft, onSelect) {
    Object.assign(this, { draft, onSelect });
    canvas.onclick = (event) => event.target.closest(".ed-step, .ed-link") || onSelect(null);
    for (const button of document.querySelectorAll("#palette button")) this.#offer(button);
  }

  draw() {
    const { draft } = this, focused = graph.contains(document.activeElement);
    const { boxes, routes, width, height } = layout(Object.keys(draft.steps), draft.view.links);
    this.boxes = [...boxes.values()].sort((one, other) => one.y - other.y || one.x - other.x);
    Object.assign(graph.style, { width: `${width}px`, height: `${height}px` });
    graph.replaceChildren(shape("svg", { width, height }, ...routes.map((it) => this.#link(it))), ...this.boxes.map((it) => this.#step(it)));
    canvas.classList.toggle("blank", !boxes.size && !draft.readOnly);
    this.mark();
    if (focused) (this.#node(this.selected) ?? graph.querySelector(".ed-step"))?.focus();
  }

  /** Shows which step is chosen, and which have findings. */
  mark() {
    for (const node of graph.querySelectorAll(".ed-step")) {
      const found = this.draft.findings.filter((it) => isUnder(it.place, ["steps", node.dataset.step]));
      const count = node.querySelector(".ed-count");
      node.setAttribute("aria-pressed", node.dataset.step === this.selected);
      node.dataset.finding = found.some((it) => it.diagnostic.severity === "error") ? "error" : found.length ? "warning" : "";
      Object.assign(count, { textContent: found.length, hidden: !found.length, title: found.map((it) => it.diagnostic.message).join("\n") });
    }
    for (const link of graph.querySelectorAll(".ed-link")) link.classList.toggle("near", [link.dataset.source, link.dataset.target].includes(this.selected));
  }

  reveal(focus) {
    this.#node(this.selected)?.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (focus) this.#node(this.selected)?.focus();
  }

  #node = (name) => [...graph.querySelectorAll(".ed-step")].find((it) => it.dataset.step === name);

  #step(box) {
    const step = this.draft.steps[box.name], kind = kindOf(step), main = kind ? step[kind] : step;
    const summary = (kind !== "tool" && step?.description) || main?.file || main;
    const marks = MARKS.filter((key) => kind && key in step).map((key) => element("span", "tag", key));
    const port = element("span", "ed-port");
    const node = element("button", "ed-step",
      element("span", "ed-title", element("b", "", box.name), ...marks),
      element("span", "ed-summary", (typeof summary === "string" ? summary : JSON.stringify(summary)) || "…"),
      element("span", "ed-count"), port);
    Object.assign(node.dataset, { step: box.name, kind: kind ?? "" });
    Object.assign(node.style, { left: `${box.x - WIDTH / 2}px`, top: `${box.y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` });
    Object.assign(port, { title: "Drag to a step that must wait for this one", ariaHidden: true, hidden: this.draft.readOnly });
    node.onclick = (event) => this.onSelect(box.name, event.detail === 0);
    node.onkeydown = (event) => this.#key(event, box);
    port.onpointerdown = (event) => this.#pull(event, box);
    return node;
  }

  #link({ link, stops }) {
    const { source, target, reads } = link, d = pathOf(stops);
    const title = reads ? `${target} reads ${source}` : `${target} runs after ${source}`;
    const parts = [shape("title", {}, title), shape("path", { d, class: "reach" }), shape("path", { d })];
    const made = shape("g", { class: `ed-link ${reads ? "reads" : "after"}`, "data-source": source, "data-target": target }, ...parts);
    made.onclick = () => this.onSelect(target);
    if (reads || this.draft.readOnly) return made;
    const [from, to] = stops, middle = `translate(${(from.x + to.x) / 2} ${(from.y + HEIGHT + to.y - 8) / 2})`;
    const cut = shape("g", { class: "cut", transform: middle }, shape("title", {}, "Disconnect"), shape("circle", { r: 8 }), shape("path", { d: "M-3 -3l6 6m0 -6l-6 6" }));
    cut.onclick = () => disconnect(this.draft, source, target);
    made.append(cut);
    return made;
  }

  #key(event, box) {
    if (["Delete", "Backspace"].includes(event.key) && !this.draft.readOnly) return void removeStep(this.draft, box.name);
    if (!ARROWS[event.key]) return;
    event.preventDefault();
    const [x, y] = ARROWS[event.key], far = (it) => Math.abs(it.x - box.x) + 99 * Math.abs(it.y - box.y);
    const ahead = this.boxes.filter((it) => (x ? it.y === box.y && (it.x - box.x) * x > 0 : (it.y - box.y) * y > 0));
    this.onSelect((ahead.sort((one, other) => far(one) - far(other))[0] ?? box).name);
    this.reveal(true);
  }

  #pull(start, box) {
    const line = shape("path", { class: "pulled" }), from = { x: box.x, y: box.y + HEIGHT };
    graph.firstChild.append(line);
    drag(start, {
      move: (event) => {
        const { left, top } = graph.getBoundingClientRect();
        line.setAttribute("d", `M${from.x} ${from.y}${curve(from, { x: event.clientX - left, y: event.clientY - top })}`);
      },
      drop: (_, target) => target && target !== box.name && (this.onSelect(target), connect(this.draft, box.name, target)),
      end: () => line.remove(),
    });
  }

  #offer(button) {
    const add = (after) => addStep(this.draft, button.dataset.kind, after).then((name) => this.onSelect(name, true), complain);
    button.onclick = () => add();
    button.onpointerdown = (start) => {
      const ghost = element("div", "ed-ghost", button.textContent);
      ghost.dataset.kind = button.dataset.kind;
      drag(start, {
        move: (event) => {
          const after = stepAt(event)?.dataset.step;
          ghost.textContent = button.textContent + (after ? `, after ${after}` : "");
          Object.assign(ghost.style, { left: `${event.clientX}px`, top: `${event.clientY}px` });
          document.body.append(ghost);
        },
        drop: (event, after) => canvas.contains(document.elementFromPoint(event.clientX, event.clientY)) && add(after),
        end: () => ghost.remove(),
      });
    };
  }
}
