// Shows what saving would do, the permissions first, and then saves, copies or downloads the file.
import { api, complain, element, saveAs, toast } from "../api.js";
import { note } from "./inspector.js";

const byId = (id) => document.getElementById(id);
const part = (title, ...children) => element("section", "stack tight", element("h3", "", title), ...children);
const SAID = { widened: "gains", narrowed: "loses" };
const line = (status, ...children) => element("div", "ed-line", element("span", `badge ${status}`, SAID[status] ?? status), element("span", "", ...children));

function permission({ change, agent, subject, reason, before, after }) {
  const rules = [...before.map((it) => `− ${it}`), ...after.map((it) => `+ ${it}`)].map((it) => element("div", "mono muted", it));
  return line(change, element("b", "", [agent, subject].filter(Boolean).join(": ")), ` ${reason}`, ...rules);
}

function planned(plan) {
  const changes = plan.changes.map((it) => line(it.action, element("b", "", `${it.kind} ${it.name} `), element("span", "mono muted", it.action === "update" ? [...new Set(it.fields.map((field) => field.path))].sort().join(", ") : "")));
  const or = (rows, text) => (rows.length ? rows : [element("p", "muted", text)]);
  return [
    part("Permissions", ...or(plan.permissions.map(permission), "No agent gains or loses a permission.")),
    part("Plan", ...or(changes, "Applying would change nothing."), ...plan.warnings.map(note)),
  ];
}

function diff(text) {
  const tones = { "+": "good", "-": "bad", "@": "muted" };
  const lines = text.split("\n").slice(2).map((it) => element("div", tones[it[0]] ?? "", it));
  return text ? Object.assign(element("pre", "ed-diff", ...lines), { tabIndex: 0 }) : element("p", "muted", "The file is unchanged.");
}

export async function review(draft) {
  const { file } = draft, proposal = await api("POST", "/editor/review", { draft: file });
  const errors = proposal.errors.map((it) => note({ ...it, message: `${it.file}:${it.line}: ${it.message}` }));
  const after = proposal.watched
    ? element("p", "notice warn", "This server watches its files, and may apply this plan as soon as you save.")
    : element("p", "muted", "Saving writes the file, and applies nothing.");
  byId("save").disabled = !proposal.plan || !proposal.files[0].diff;
  byId("proposal").replaceChildren(...(proposal.plan ? planned(proposal.plan) : [part("Errors to mend before saving", ...errors)]), part(file.path, diff(proposal.files[0].diff)), byId("save").hidden || byId("save").disabled ? "" : after);
  byId("save").onclick = () => save(draft, file, proposal);
  byId("copy").onclick = () => (navigator.clipboard ? navigator.clipboard.writeText(file.content).then(() => toast("Copied."), complain) : toast("Copying needs HTTPS. Download the file.", "bad"));
  byId("download").onclick = () => saveAs(file.path.split("/").at(-1), new Blob([file.content], { type: "application/yaml" }));
  byId("reviewing").showModal();
}

function save(draft, file, { digest, watched }) {
  byId("save").disabled = true;
  draft.inTurn(async () => {
    draft.saved = await api("POST", "/editor/save", { draft: file, digest, watched });
    byId("reviewing").close();
    toast(`Saved ${file.path}. ${watched ? "Changes shows whether it was applied." : "Apply it under Changes."}`, "good");
  }).catch((error) => byId("proposal").append(Object.assign(element("p", "notice bad", error.message), { role: "alert" })));
}
