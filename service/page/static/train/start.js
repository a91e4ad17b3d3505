// The first screen: choosing a file.

import { button, latestOnly } from "../shared/actions.js";
import { showAgain } from "../shared/address.js";
import { request } from "../shared/api.js";
import { el, fill, link, title } from "../shared/dom.js";
import { filePicker } from "../shared/files.js";
import { problemBox } from "../shared/messages.js";
import { attachFile, dropOldFiles, forgetDrafts, randomId, recentDrafts } from "./drafts.js";

const SAMPLES = [
  ["customers.csv", "Customers", "Who will leave? Categories, numbers, gaps and an ID"],
  ["moons.csv", "Two moons", "Two features, so you can watch the boundary form"],
  ["wave.csv", "A wave", "Predict a number from one other"],
];
export const FORMATS = "CSV, Excel, Parquet, JSON, ARFF or LIBSVM";

export function showStart(view, signal) {
  const problem = problemBox();
  const status = el("p.quiet", { role: "status" });
  const start = latestOnly(signal, problem, async (signal, file) => {
    const draft = { id: randomId(), choices: {} };
    status.textContent = `Opening ${file.name}…`;
    await attachFile(draft, file);
    if (!signal.aborted) location.hash = `#/train/${draft.id}`;
  });
  const samples = SAMPLES.map(([name, heading, description]) =>
    button([el("strong", heading), el("span.quiet", description)], problem, async () => {
      const reply = await request(`static/${name}`, { signal });
      await start(new File([await reply.blob()], name));
    }),
  );
  const promise =
    "Pick the column to predict. The service chooses a model, tests it and serves it.";
  fill(
    view,
    el("div.intro", title("From a table to a served model"), el("p.quiet", promise)),
    filePicker(".drop", [el("strong", "Drop a file here, or choose one"), FORMATS], start),
    problem,
    status,
    recentFiles(problem),
    el("h2", "Or try made-up data"),
    el("div.samples", samples),
  );
  dropOldFiles();
}

function recentFiles(problem) {
  const links = recentDrafts().map(({ id, file }) => link(`#/train/${id}`, file.name));
  const forget = button("Forget them", problem, () => forgetDrafts().then(showAgain), ".link");
  const lead = el("span.quiet", "Kept in this browser for a week:");
  return links.length > 0 && el("div.actions.small.recent", lead, links, forget);
}
