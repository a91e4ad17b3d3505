// How a model did on held-out rows, and which columns it goes by.

import { bars, card, count, el, figure, percent, table } from "./dom.js";

const METRICS = {
  accuracy: "Accuracy",
  balanced_accuracy: "Balanced accuracy",
  f1_macro: "Macro F1",
  auc: "AUC",
  average_precision: "Average precision",
  log_loss: "Log loss",
  r2: "R²",
  rmse: "RMSE",
  mae: "MAE",
  novel_share: "Found unusual",
  precision: "Precision",
  recall: "Recall",
};
const MOST_COLUMNS = 10;

const fixed = (value) => value.toFixed(3);

export const thresholdNote = ({ positive, threshold }) =>
  `The threshold for “${positive}” is a probability of ${Number((100 * threshold).toPrecision(3))}%.`;

export function figures(model) {
  const metrics = model.metrics ?? {};
  const tile = (name, spell) => metrics[name] != null && [METRICS[name], spell(metrics[name]), beside(metrics, name, spell)];
  const tiles = [
    tile("accuracy", percent),
    tile("auc", fixed),
    model.classes?.length > 2 ? tile("balanced_accuracy", percent) : tile("average_precision", fixed),
    tile("r2", fixed),
    tile("rmse", figure),
    tile("novel_share", percent),
    ["Support vectors", count(model.n_support), model.n_rows && `of ${count(model.n_rows)} rows`],
    ["Features", count(model.n_features), `from ${count(model.features.length)} of the columns`],
  ];
  const cards = tiles
    .filter(Boolean)
    .map(([name, value, note]) => el("div.card", el("span.quiet", name), el("strong", value), el("small.quiet", note)));
  const notes = [
    metrics.method && `Scored on ${count(metrics.n_held_out)} held-out rows: ${metrics.method}.`,
    model.positive != null && `The class of interest is “${model.positive}”.`,
    model.threshold != null && thresholdNote(model),
  ].filter(Boolean);
  return [el("div.figures", cards), notes.length > 0 && el("p.quiet", notes.join(" "))];
}

// What to hold a figure against.
function beside({ baseline, random_folds }, name, spell) {
  const isTelling = baseline?.[name] != null && !["auc", "r2"].includes(name);
  const notes = [
    isTelling && `a trivial guess gets ${spell(baseline[name])}`,
    random_folds?.[name] != null && `random folds give ${spell(random_folds[name])}`,
  ];
  return notes.filter(Boolean).join("; ") || "on held-out rows";
}

export function importance(model) {
  const shares = Object.entries(model.importance ?? {}).sort((a, b) => b[1] - a[1]);
  if (shares.length < 2) return null;
  const named = shares.slice(0, MOST_COLUMNS).map(([name, share]) => [model.preprocessing.columns ? name : `feature ${name}`, share]);
  const more = shares.length > named.length ? ` These are the first of ${count(shares.length)}.` : "";
  const note = `Each column's share of the change in scores when its values are shuffled.${more}`;
  return card("Importance", bars(named, percent), el("small.quiet", note));
}

export function details(metrics) {
  const byClass = metrics.per_class?.map((row) => [
    String(row.class),
    ...[row.precision, row.recall, row.f1].map(fixed),
    count(row.n_rows),
  ]);
  return [
    metrics.method && scores(metrics),
    byClass && card("By class", table(["Class", "Precision", "Recall", "F1", "Rows"], byClass)),
  ];
}

function scores(metrics) {
  const { standard_error, random_folds, baseline, comparison } = metrics;
  const others = Object.entries({ random_folds, trivial_guess: baseline, ...comparison }).filter(([, values]) => values);
  const error = (name) => standard_error?.[name] != null && el("span.quiet", ` ± ${Number(standard_error[name].toPrecision(2))}`);
  const rows = Object.keys(METRICS)
    .filter((name) => metrics[name] != null)
    .map((name) => [METRICS[name], [figure(metrics[name]), error(name)], ...others.map(([, values]) => figure(values[name]))]);
  const notes = [
    standard_error && "± is one standard error.",
    random_folds && "Random folds mix the past with the future, so for later rows go by this model's column.",
  ].filter(Boolean);
  return card(
    comparison ? "Beside other models" : "Scores",
    table(["Metric", "this model", ...others.map(([who]) => who.replaceAll("_", " "))], rows),
    notes.length > 0 && el("small.quiet", notes.join(" ")),
  );
}
