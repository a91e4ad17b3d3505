// The metrics' names and spellings, and a table that sets models side by side.

import { el, table } from "../shared/dom.js";
import { figure, fixed, percent } from "../shared/format.js";

export const METRICS = {
  accuracy: ["Accuracy", percent],
  balanced_accuracy: ["Balanced accuracy", percent],
  f1_macro: ["Macro F1", fixed],
  auc: ["AUC", fixed],
  average_precision: ["Average precision", fixed],
  log_loss: ["Log loss", fixed],
  r2: ["R²", fixed],
  rmse: ["RMSE", figure],
  mae: ["Mean error", figure],
  novel_share: ["Found unusual", percent],
  precision: ["Precision", percent],
  recall: ["Recall", percent],
};

export const spellMetric = (name, value) => (value == null ? "–" : METRICS[name][1](value));

export function headlineScore({ scores }) {
  const [name] = Object.keys(scores ?? {});
  return name in METRICS && `${METRICS[name][0]} ${spellMetric(name, scores[name])}`;
}

// Each contender is [name, metrics]. The first decides which metrics are shown.
export function scoreTable(contenders) {
  const present = contenders.filter(([, metrics]) => metrics);
  const names = Object.keys(METRICS).filter((name) => present[0][1][name] != null);
  function cell(metrics, name) {
    const error = metrics.standard_error?.[name];
    const margin = error != null && el("span.quiet", ` ± ${spellMetric(name, error)}`);
    return [spellMetric(name, metrics[name]), margin];
  }
  const rows = names.map((name) => [
    METRICS[name][0],
    ...present.map(([, metrics]) => cell(metrics, name)),
  ]);
  return table(["Metric", ...present.map(([who]) => who)], rows, ".scores");
}
