// How good a model is, and which columns it goes by.

import { call } from "../shared/api.js";
import { bars, card, el, fold, note, table } from "../shared/dom.js";
import { count, figure, percent } from "../shared/format.js";
import { can } from "../shared/key.js";
import { METRICS, scoreTable, spellMetric } from "./metrics.js";
import { plotCard } from "./plots.js";
import { thresholdCard } from "./threshold.js";
import { verdict } from "./verdict.js";

const MOST_COLUMNS = 10;

export async function reportTab(model, signal) {
  // What the job said about the file quotes its cells, so the model does not keep it.
  const job =
    can("train") && model.job && (await call(`jobs/${model.job}`, { signal }).catch(() => null));
  const metrics = model.metrics ?? {};
  const plots = can("train") && (await plotCard(model, signal));
  const others = [importance(model), thresholdCard(model), rivals(metrics), details(model, job)];
  return [
    el(
      "section.card",
      verdict((job || model).verdict ?? model.verdict),
      figures(model.scores, metrics),
    ),
    plots ? el("div.split", plots, el("div.stack", others)) : el("div.split.even", others),
  ];
}

function figures(scores, { baseline, random_folds }) {
  const tiles = Object.entries(scores).map(([name, value]) => {
    const notes = [
      baseline?.[name] != null &&
        name !== "r2" &&
        `a guess gets ${spellMetric(name, baseline[name])}`,
      random_folds?.[name] != null && `random folds give ${spellMetric(name, random_folds[name])}`,
    ];
    const beside = notes.filter(Boolean).map((text) => el("small.quiet", text));
    return el(
      "div",
      el("span.quiet", METRICS[name][0]),
      el("strong", spellMetric(name, value)),
      beside,
    );
  });
  return tiles.length > 0 && el("div.figures", tiles);
}

export const columnName = (model, name) => (model.preprocessing.columns ? name : `feature ${name}`);

function importance(model) {
  const shares = Object.entries(model.importance ?? {}).sort((a, b) => b[1] - a[1]);
  if (shares.length < 2) return null;
  const named = shares
    .slice(0, MOST_COLUMNS)
    .map(([name, share]) => [columnName(model, name), share]);
  const more =
    shares.length > named.length && ` These matter most, out of ${count(shares.length)}.`;
  const meaning = "Each column's share of the change in scores when its values are shuffled.";
  return card("Columns that matter", bars(named, percent), note(meaning, more));
}

function rivals(metrics) {
  if (!metrics.comparison) return null;
  const names = ["auc", "average_precision", "accuracy", "r2", "rmse"].filter(
    (name) => metrics[name] != null,
  );
  const rows = Object.entries({ this_model: metrics, ...metrics.comparison }).map(
    ([who, scores]) => [
      who.replaceAll("_", " "),
      ...names.map((name) => spellMetric(name, scores[name])),
    ],
  );
  return card(
    "Beside other methods",
    table(["Method", ...names.map((name) => METRICS[name][0])], rows),
  );
}

function details(model, job) {
  const { metrics } = model;
  const leftOut = Object.entries(job?.left_out ?? {});
  const folds = [
    metrics && fold("All scores", allScores(metrics)),
    metrics?.per_class && fold("Scores by class", byClass(metrics.per_class)),
    leftOut.length > 0 && fold("Columns that were left out", table(["Column", "Reason"], leftOut)),
    fold("Kernel and solver", solver(model)),
  ];
  return card("Details", el("div.folds", folds));
}

function allScores(metrics) {
  const { baseline, random_folds, n_held_out, method } = metrics;
  return [
    scoreTable([
      ["This model", metrics],
      ["Random folds", random_folds],
      ["A trivial guess", baseline],
    ]),
    note(
      `On ${count(n_held_out)} held-out rows: ${method}.`,
      metrics.standard_error && " ± is one standard error.",
    ),
  ];
}

function byClass(classes) {
  const rows = classes.map((row) => [
    String(row.class),
    percent(row.precision),
    percent(row.recall),
    count(row.n_rows),
  ]);
  return table(["Class", "Precision", "Recall", "Rows"], rows);
}

function solver({ kernel, settings, n_support, n_features, kkt_gap }) {
  const { type, ...parameters } = kernel;
  const { C, nu, epsilon } = settings;
  const facts = {
    Kernel: settings.kernel === "auto" ? `${type}, chosen automatically` : type,
    ...{ C, nu, epsilon, ...parameters },
    "Support vectors": n_support,
    Features: n_features,
    "KKT gap": kkt_gap,
  };
  const known = Object.entries(facts).filter(([, value]) => value != null);
  return table(
    ["Setting", "Value"],
    known.map(([name, value]) => [name, figure(value)]),
  );
}
