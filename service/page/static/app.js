// Shows the view that the address names: #/, #/jobs/ID, #/models or #/models/REF.

import { askForKey } from "./api.js";
import { el, fill, title } from "./dom.js";
import { showJob } from "./job.js";
import { showModel, showModels } from "./model.js";
import { showSetup } from "./setup.js";

let leaving = null;

async function show() {
  const isFirst = leaving === null;
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  const view = el("div.stack");
  fill(document.querySelector("main"), view);
  try {
    const [, section, name] = location.hash.split("/");
    const id = encodeURIComponent(decodeURIComponent(name ?? ""));
    if (section === "jobs") await showJob(view, id, signal);
    else if (section === "models") await (id ? showModel(view, id, signal) : showModels(view));
    else showSetup(view, signal);
  } catch (error) {
    fill(view, title("This could not be shown"), el("p.problem", { role: "alert" }, error.message));
  }
  if (!isFirst && !signal.aborted) view.querySelector("h1")?.focus();
}

addEventListener("hashchange", show);
document.getElementById("change-key").onclick = async () => (await askForKey()) && show();
show();
