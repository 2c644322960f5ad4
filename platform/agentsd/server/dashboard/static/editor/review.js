// Shows what saving would do, the permissions first, and then saves, copies or downloads the file.
import { api, ask, complain, element, saveAs, toast } from "../api.js";

const byId = (id) => document.getElementById(id);

export async function review(draft) {
  const { file } = draft, answer = await ask("/ui/editor/review", { method: "POST", body: JSON.stringify(file) });
  const shown = new DOMParser().parseFromString(await answer.text(), "text/html").body.firstElementChild;
  const { digest } = shown.dataset, watched = "watched" in shown.dataset;
  const after = watched
    ? element("p", "notice warn", "This server watches its files, and may apply this plan as soon as you save.")
    : element("p", "muted", "Saving writes the file, and applies nothing.");
  byId("save").disabled = !digest;
  byId("proposal").replaceChildren(shown, digest && !byId("save").hidden ? after : "");
  byId("save").onclick = () => save(draft, file, { digest, watched });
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
