// A button or form with `data-api="METHOD /path"` calls that operation. The body is `data-body` and the form's fields.
import { complain, confirmed, download, send, toast } from "./api.js";
import { refresh } from "./live.js";

// A field's JSON is passed on as it was typed, since JavaScript would round a large number.
function jsonOf(field) {
  if (field.type === "checkbox") return String(field.checked);
  if (!("json" in field.dataset)) return JSON.stringify(field.value);
  try {
    JSON.parse(field.value);
  } catch {
    if (field.type === "number") return String(field.valueAsNumber); // as for .5 and 007
    throw new Error(`${field.name.split(".").at(-1)} is not valid JSON. Text needs double quotes.`);
  }
  return field.value;
}

const textOf = (tree) =>
  tree instanceof Map ? `{${[...tree].map(([key, value]) => `${JSON.stringify(key)}:${textOf(value)}`)}}` : tree;

// The field `inputs.title` goes inside `inputs`, the field `.` is the whole body, and `{key}` in the path takes `key`.
function requestOf(source, form) {
  let [method, path] = source.dataset.api.split(" ");
  const given = Object.entries(JSON.parse(source.dataset.body ?? "{}"));
  const body = new Map(given.map(([key, value]) => [key, JSON.stringify(value)]));
  let whole;
  for (const field of form?.querySelectorAll("[name]") ?? []) {
    const [outer, inner] = field.name.split(/\.(.+)/);
    if (path.includes(`{${field.name}}`)) path = path.replace(`{${field.name}}`, encodeURIComponent(field.value));
    else if (field.value === "") continue;
    else if (field.name === ".") whole = jsonOf(field);
    else if (inner) body.set(outer, (body.get(outer) ?? new Map()).set(inner, jsonOf(field)));
    else body.set(outer, jsonOf(field));
  }
  return [method, `/api/v1${path}`, whole ?? (body.size ? textOf(body) : undefined)];
}

async function act(source, form, button) {
  try {
    const request = requestOf(source, form), { confirm, then } = source.dataset;
    if (confirm && !(await confirmed(confirm))) return;
    button.disabled = true;
    const result = await send(...request);
    if (then === "run") return location.assign(`/ui/runs/${result.run ?? result.id}`);
    if (then?.startsWith("/")) return location.assign(then);
    toast(`${button.textContent.trim()}: done`);
    dispatchEvent(new Event("acted"));
    await refresh();
    form?.reset();
  } catch (error) {
    complain(error);
  } finally {
    button.disabled = false;
  }
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button[data-api]");
  if (button && (button.form?.reportValidity() ?? true)) act(button, button.form, button);
  const file = event.target.closest('a[download], a[href^="/api/"]');
  if (!file) return;
  event.preventDefault();
  download(file.href).catch(complain);
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.matches("[data-api], [data-fields]")) event.preventDefault();
  if (form.dataset.api) act(form, form, event.submitter);
  else form.querySelector(".on-enter")?.click();
});

document.addEventListener("change", (event) => {
  if (event.target.matches("form.filters select")) event.target.form.submit();
});

// An arrow key changes a filter, and so the page. The fragment gives the filter its focus back there.
document.addEventListener("keydown", ({ target }) => {
  if (target.matches("form.filters select")) target.form.action = `#${target.id}`;
});
