// Shows the view that the address names, such as #/train/DRAFT, #/jobs/ID or #/models/REF/predict.

import { showJob } from "./jobs/job.js";
import { showJobs } from "./jobs/list.js";
import { showModels } from "./models/list.js";
import { showModel } from "./models/model.js";
import { address } from "./shared/address.js";
import { call } from "./shared/api.js";
import { el, fill, title } from "./shared/dom.js";
import { askForKey, can, hasKey, setScope } from "./shared/key.js";
import { problemBox, showProblem } from "./shared/messages.js";
import { showSetup } from "./train/setup.js";
import { showStart } from "./train/start.js";

const main = document.querySelector("main");
const keyButton = document.getElementById("change-key");
let leaving = null;

async function build(view, signal) {
  setScope((await call("scope", { signal })).scope);
  const [named, id, tab] = address().parts;
  const section = named || (can("train") ? "train" : "models");
  markNavigation(section);
  if (section === "models") return id ? showModel(view, id, tab, signal) : showModels(view, signal);
  if (!["train", "jobs"].includes(section)) throw new Error("There is no page at this address.");
  if (!can("train")) {
    const text = "This key can use models, but not train them. ";
    return fill(view, title("Training needs another key"), el("p", text), keyPrompt());
  }
  if (section === "jobs") return id ? showJob(view, id, signal) : showJobs(view, signal);
  return id ? showSetup(view, id, signal) : showStart(view, signal);
}

function markNavigation(section) {
  for (const link of document.querySelectorAll(".bar nav a")) {
    link.hidden = !can(link.dataset.scope ?? "predict");
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  }
  keyButton.hidden = !hasKey();
}

const actions = (text, onclick) => el("div.actions", el("button.primary", { onclick }, text));
const keyPrompt = () => actions("Enter a key", changeKey);

function showFailure(view, error) {
  if (error.status === 401) return fill(view, title("This server needs a key"), keyPrompt());
  const problem = problemBox();
  showProblem(problem, error);
  fill(view, title("This could not be shown"), problem, actions("Try again", show));
}

async function show() {
  const isFirst = leaving === null;
  const wasInTabs = document.activeElement?.closest(".tabs");
  leaving?.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const view = el("div.stack");
  // The old view stays in sight, but out of reach, until the new one is ready.
  main.inert = true;
  await build(view, signal).catch((error) => showFailure(view, error));
  if (signal.aborted) return;
  fill(main, view);
  main.inert = false;
  scrollTo(0, history.state?.scrollY ?? 0);
  const heading = view.querySelector("h1");
  document.title = `${heading.textContent} · svm-service`;
  const tab = wasInTabs && view.querySelector(".tabs [aria-current]");
  if (!isFirst) (tab || heading).focus({ preventScroll: true });
}

async function changeKey() {
  if (await askForKey()) show();
}

// The browser would restore the place before the view has its content.
history.scrollRestoration = "manual";
for (const moment of ["click", "scrollend"]) {
  const rememberPlace = () => main.inert || history.replaceState({ scrollY }, "");
  document.addEventListener(moment, rememberPlace, { capture: moment === "click" });
}
addEventListener("hashchange", show);
// An open request would keep the page out of the browser's cache, from which it comes back stale.
addEventListener("pagehide", () => leaving.abort());
addEventListener("pageshow", (event) => event.persisted && show());
keyButton.onclick = changeKey;
show();
