// All of a model's versions, with their scores.

import { card, el, link, note, table } from "../shared/dom.js";
import { count, moment } from "../shared/format.js";
import { can } from "../shared/key.js";
import { listing } from "../shared/listing.js";
import { problemBox } from "../shared/messages.js";
import { comparisonCard } from "./comparison.js";
import { METRICS, spellMetric } from "./metrics.js";
import { promoteButton, releaseCard, servingBadges } from "./release.js";

export async function versionsTab(model, signal) {
  const problem = problemBox();
  let known = [];
  function draw(versions) {
    known = versions;
    return versionTable(versions, problem);
  }
  const list = listing({ path: `models/${model.name}/versions`, key: "versions", draw, signal });
  const [release] = await Promise.all([releaseCard(model, signal), list.refresh()]);
  const caveat =
    known.length > 1 &&
    note("Each was scored on its own held-out rows. To compare two fairly, test both on one file.");
  const comparison = can("train") && comparisonCard(model, known, signal);
  return [
    el("div.split.even", release, comparison?.form),
    comparison?.result,
    card("Versions", problem, list.element, caveat),
  ];
}

function versionTable(versions, problem) {
  const metrics = [...new Set(versions.flatMap(({ scores }) => Object.keys(scores)))];
  const shown = metrics.filter((name) => name in METRICS).slice(0, 4);
  const rows = versions.map((each) => [
    el(
      "div.actions",
      link(`#/models/${each.name}@${each.version}`, `Version ${each.version}`),
      servingBadges(each),
    ),
    ...shown.map((name) => spellMetric(name, each.scores[name])),
    lineage(each),
    moment(each.created_at),
    can("admin") && !each.serves && promoteButton(each, problem, ".link"),
  ]);
  return table(
    ["Version", ...shown.map((name) => METRICS[name][0]), "Data", "Trained", ""],
    rows,
    ".records",
  );
}

function lineage({ data, tags }) {
  const parts = [data?.name, data?.n_rows && `${count(data.n_rows)} rows`];
  return [...parts, ...Object.entries(tags).map((tag) => tag.join("="))]
    .filter(Boolean)
    .join(" · ");
}
