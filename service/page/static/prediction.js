// A form made from a model's columns, and the answer with its reasons.

import { call } from "./api.js";
import { bars, el, figure, fill, form, percent, select, warnings } from "./dom.js";
import { thresholdNote } from "./report.js";

const MOST_FIELDS = 100;
const MOST_BARS = 5;
// A comma or a tab, unless it is inside a vector's brackets.
const BETWEEN_VALUES = /\s*[,\t]\s*(?![^[]*\])/;

export function predictionForm(model) {
  const { columns } = model.preprocessing;
  const answer = el("div.stack", { role: "status" });
  const inputs = model.features.length > MOST_FIELDS ? null : model.features.map((_, at) => control(columns?.[at]));
  const pasted = el("textarea");

  async function predict() {
    fill(answer);
    const texts = inputs?.map((input) => input.value) ?? pasted.value.trim().split(BETWEEN_VALUES);
    const row = texts.map((text, at) => cell(text, columns?.[at]));
    const outputs = model.has_probabilities ? ["probabilities"] : [];
    const json = { model: `${model.name}@${model.version}`, X: [row], outputs };
    const reply = await call("predict", { json: { ...json, outputs: [...outputs, "explanations"] } }).catch(
      // The key may not see training rows, or the model has too many classes to explain.
      (error) => ([403, 413].includes(error.status) ? call("predict", { json }) : Promise.reject(error)),
    );
    fill(answer, describe(model, reply));
  }

  const name = (text) => (columns ? text : `feature ${text}`);
  const fields = inputs
    ? el("div.fields", inputs.map((input, at) => el("label", name(model.features[at]), input)))
    : el("label", `${model.features.length} values, with commas between`, pasted);
  return [form("Predict", predict, fields), answer];
}

function cell(text, column) {
  if (column?.kind === "vector") return text.trim().replace(/^[^[{].*/s, "[$&]");
  // Numbers go as numbers: as text, 1.234 is thousands to a model that learnt decimal commas.
  const isNumber = (!column || column.kind === "number") && text !== "" && !isNaN(text);
  return isNumber ? Number(text) : text;
}

function control(column) {
  if (column?.kind === "category") {
    return select([...column.levels.filter(Boolean).map((level) => [level, level]), ["", "(missing)"]]);
  }
  if (column?.kind === "text") return el("textarea");
  if (column?.kind === "vector") return el("textarea", { placeholder: `${column.length} numbers` });
  if (column?.cycles?.includes("day")) return el("input", { type: "datetime-local" });
  if (column?.kind.startsWith("date")) return el("input", { type: "date" });
  if (column?.kind === "time") return el("input", { placeholder: "13:08" });
  return el("input", { type: "number", step: "any", value: Number((column?.fill ?? 0).toPrecision(10)) });
}

function describe(model, reply) {
  const [prediction] = reply.predictions;
  const words = { classification: String(prediction), novelty: prediction > 0 ? "usual" : "unusual" };
  const chances = reply.probabilities?.[0].map((share, at) => [String(reply.classes[at]), share]);
  return [
    el("p.answer", el("span.quiet", "Prediction"), el("strong", words[model.task] ?? figure(prediction))),
    warnings(reply.warnings),
    chances && titledBars("Probabilities", chances.sort((a, b) => b[1] - a[1]), percent),
    model.threshold != null && el("p.quiet", thresholdNote(model)),
    reply.explanations && reasons(model, prediction, [reply.explanations[0]].flat()),
  ];
}

// Of several decision functions, the predicted class's closest contest.
function reasons(model, prediction, explanations) {
  const own = explanations.filter(({ positive, negative }) => [positive, negative].includes(prediction));
  const [closest] = (own.length ? own : explanations).sort((a, b) => Math.abs(a.score) - Math.abs(b.score));
  const sign = model.classes && closest.negative === prediction ? -1 : 1;
  const rival = sign < 0 ? closest.positive : (closest.negative ?? "the rest");
  const signed = (value) => (value > 0 ? "+" : "") + figure(value);
  const targetOf = (label) => (model.classes ? label : figure(label));
  const rows = closest.rows.map(({ row, label, contribution }) => [
    label == null ? `row ${row}` : `row ${row} (${targetOf(label)})`,
    sign * contribution,
  ]);
  const columns = Object.entries(closest.columns ?? {}).map(([name, share]) => [name, sign * share]);
  columns.sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
  return [
    columns.length > 0 && titledBars("Columns that count most", columns, signed),
    titledBars("Training rows that push most", rows, signed),
    model.classes && el("p.quiet", `Dark bars push towards ${prediction}, and light ones towards ${rival}.`),
  ];
}

const titledBars = (heading, entries, spell) => [el("h3", heading), bars(entries.slice(0, MOST_BARS), spell)];
