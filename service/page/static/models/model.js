// The frame around one version: its name, whether it serves, and its tabs.

import { call } from "../shared/api.js";
import { el, fill, title } from "../shared/dom.js";
import { count, moment } from "../shared/format.js";
import { can } from "../shared/key.js";
import { problemBox } from "../shared/messages.js";
import { trainAgainButton } from "../train/again.js";
import { exportTab } from "./export.js";
import { predictTab } from "./predict.js";
import { promoteButton, servingBadges } from "./release.js";
import { reportTab } from "./report.js";
import { versionsTab } from "./versions.js";

const KINDS = { classification: "a class", regression: "a number" };
const TABS = new Map([
  ["", ["Report", reportTab]],
  ["predict", ["Predict", predictTab]],
  ["versions", ["Versions", versionsTab]],
  ["export", ["Use elsewhere", exportTab]],
]);

export async function showModel(view, asked, askedTab, signal) {
  const model = await call(`models/${encodeURIComponent(asked)}`, { signal });
  model.reference = `${model.name}@${model.version}`;
  const tab = TABS.has(askedTab) ? askedTab : "";
  const links = [...TABS].map(([path, [text]]) => {
    const href = `#/models/${model.reference}${path && `/${path}`}`;
    return el("a", { href, ariaCurrent: path === tab ? "page" : null }, text);
  });
  const problem = problemBox();
  const name = el("div.actions", title(model.reference), servingBadges(model));
  const actions = el(
    "div.actions",
    trainAgainButton(model),
    can("admin") && !model.serves && promoteButton(model, problem, ".primary"),
  );
  fill(
    view,
    el("div.heading", el("div", name, el("p.quiet", origin(model))), actions),
    problem,
    el("nav.tabs", { ariaLabel: "This version" }, links),
    await TABS.get(tab)[1](model, signal),
  );
}

function origin({ task, data, n_rows, created_at, serves, serving, tags }) {
  const purpose =
    task === "novelty" ? "Finds unusual rows" : `Predicts ${data?.target ?? KINDS[task]}`;
  return [
    purpose,
    n_rows && `${count(n_rows)} rows${data?.name ? ` of ${data.name}` : ""}`,
    moment(created_at),
    ...Object.entries(tags ?? {}).map((tag) => tag.join("=")),
    !serves && `version ${serving} is serving`,
  ]
    .filter(Boolean)
    .join(" · ");
}
