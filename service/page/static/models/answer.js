// A prediction, how sure it is, and why.

import { bars, el, note, table } from "../shared/dom.js";
import { figure, percent, quantity, signed } from "../shared/format.js";
import { warnings } from "../shared/messages.js";
import { columnName } from "./report.js";

const MOST_CLASSES = 5;
const MOST_COLUMNS = 6;

// `typed` has the text of each of the row's columns.
export function answer(model, reply, typed) {
  const [prediction] = reply.predictions;
  const [low, high] = reply.intervals?.[0] ?? [];
  const range =
    low != null && `Nine times in ten, between ${spell(model, low)} and ${spell(model, high)}`;
  const subject = (model.task !== "novelty" && model.data?.target) || "Prediction";
  return [
    el(
      "p.answer",
      el("span.quiet", subject),
      el("strong", spell(model, prediction)),
      range && el("span", range),
    ),
    warnings(reply.warnings),
    reply.probabilities && chances(model, reply),
    reply.reasons && reasons(model, reply, typed),
    reply.similar && similarRows(model, reply.similar[0]),
  ];
}

function spell(model, value) {
  if (model.task === "novelty") return value > 0 ? "usual" : "unusual";
  return model.classes ? String(value) : quantity(value, model.metrics?.rmse);
}

function chances({ positive, threshold }, { classes, probabilities }) {
  const shares = classes.map((name, at) => [String(name), probabilities[0][at]]);
  const likeliest = shares.sort((a, b) => b[1] - a[1]).slice(0, MOST_CLASSES);
  const rule =
    threshold != null &&
    note(`The answer is “${positive}” from ${figure(100 * threshold, 3)}% on.`);
  return [el("h3", "Probabilities"), bars(likeliest, percent, 1), rule];
}

function reasons(model, { reasons: [effects], reasons_unit: unit, predictions }, typed) {
  const answered = `“${spell(model, predictions[0])}”`;
  const [meaning, spellEffect] = {
    target: [model.data?.target ?? "the prediction", (effect) => spell(model, effect)],
    probability: [
      `the probability of ${answered}`,
      (effect) => `${(100 * effect).toFixed(1)} points`,
    ],
    score: [
      `the score for ${model.classes ? answered : "being usual"}`,
      (effect) => figure(effect, 2),
    ],
  }[unit];
  function subject({ column, word }) {
    if (word != null) return `“${word}” in ${column}`;
    const value =
      typed.has(column) && typed.get(column).length < 40 && `: ${typed.get(column) || "missing"}`;
    return columnName(model, column) + (value || "");
  }
  const entries = effects.map((reason) => [subject(reason), reason.effect]);
  const explained = [
    bars(entries, signed(spellEffect)),
    note(`How far each moves ${meaning}, compared with a typical row.`),
  ];
  return [
    el("h3", "Reasons"),
    entries.length ? explained : note("No column moves the answer from that of a typical row."),
  ];
}

function similarRows(model, rows) {
  if (!rows.length) return null;
  const values = rows.map((row) => new Map(Object.entries(row.values)));
  const shares = new Map(Object.entries(model.importance ?? {}));
  const all = [...new Set(values.flatMap((row) => [...row.keys()]))];
  const names = all
    .sort((a, b) => (shares.get(b) ?? 0) - (shares.get(a) ?? 0))
    .slice(0, MOST_COLUMNS);
  const hasLabels = rows[0].label != null;
  const cell = (value) => (Array.isArray(value) ? value.join(" ") : figure(value, 8));
  const lines = rows.map((row, at) => [
    ...(hasLabels ? [el("strong", model.classes ? String(row.label) : cell(row.label))] : []),
    ...names.map((name) => cell(values[at].get(name))),
  ]);
  const headings = [
    ...(hasLabels ? [model.data?.target ?? "Target"] : []),
    ...names.map((name) => columnName(model, name)),
  ];
  const hasText = model.preprocessing.columns?.some(
    ({ name, kind }) => kind === "text" && names.includes(name),
  );
  return [
    el("h3", "Similar training rows"),
    table(headings, lines, ".small"),
    hasText && note("A model keeps no texts, so each is shown by its most telling words."),
  ];
}
