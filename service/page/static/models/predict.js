// Predicting for one typed row, beside scoring a whole file.

import { form } from "../shared/actions.js";
import { call } from "../shared/api.js";
import { card, el, fill } from "../shared/dom.js";
import { can } from "../shared/key.js";
import { answer } from "./answer.js";
import { rowInputs } from "./row.js";
import { scoringCard } from "./scoring.js";

const MOST_REASONS = 5;

export function predictTab(model, signal) {
  const row = rowInputs(model);
  const result = el("div.stack");
  const stale = el(
    "p.warning",
    { hidden: true },
    "The values have changed since this answer. Press Predict again.",
  );
  let answered = null;

  function markIfStale() {
    stale.hidden = answered === null || answered === row.typed();
    result.classList.toggle("stale", !stale.hidden);
  }
  async function predict() {
    const typed = row.typed();
    answered = null;
    fill(result);
    markIfStale();
    const reply = await call("predict", { ...row.request(wanted(model)), signal });
    answered = typed;
    fill(result, answer(model, reply, row.values()));
    markIfStale();
    result.firstChild.scrollIntoView({ block: "nearest" });
  }
  const inputs = form("Predict", predict, row.element);
  inputs.oninput = markIfStale;
  const single = card("One row", inputs, el("div.stack", { role: "status" }, stale, result));
  return el("div.split", single, scoringCard(model, signal));
}

function wanted(model) {
  const outputs = [
    model.has_probabilities && "probabilities",
    model.has_intervals && "intervals",
    model.has_reasons && "reasons",
    can("train") && model.plots.includes("decision") && "similar",
  ].filter(Boolean);
  const ranks = outputs.includes("reasons") || outputs.includes("similar");
  return { model: model.reference, outputs, top: ranks ? MOST_REASONS : undefined };
}
