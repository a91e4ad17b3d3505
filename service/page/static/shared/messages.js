// The server's messages in the page's terms: a `field` becomes the label of its control.

import { el, fill } from "./dom.js";

export const LABELS = new Map(
  Object.entries({
    sheet: "Sheet",
    header: "First row",
    delimiter: "Delimiter",
    encoding: "Encoding",
    decimal: "Decimal mark",
    missing: "Missing values",
    file: "File",
    column_types: "Read as",
    ignore: "Read as",
    features: "Read as",
    target: "Column to predict",
    name: "Model name",
    task: "Task",
    tune: "Search harder",
    compare: "Compare with other methods",
    metric: "Search by",
    group: "Keep rows together by",
    time: "Test on the latest rows by",
    positive: "Class of interest",
    threshold: "Threshold",
    class_weight: "Class weights",
    kernel: "Kernel",
    C: "C",
    gamma: "gamma",
    nu: "nu",
    epsilon: "epsilon",
    degree: "degree",
    coef0: "coef0",
    scale: "Scaling",
    probability: "Give probabilities",
    max_rows: "Most rows",
    time_limit: "Time limit",
    seed: "Seed",
    tags: "Tags",
    against: "Compare with",
    keep: "Copy the file's columns",
  }),
);

const ADVICE = {
  no_answer: "Check the connection, then try again.",
  insufficient_scope: "Choose Key at the top to enter another.",
  queue_full: "You can cancel some under Jobs.",
  missing_column: "Add the column to the file. Its cells may be empty.",
  model_not_found: "Models lists those that exist.",
  job_not_found: "Old jobs are removed, but their models stay under Models.",
  alias_moved: "Reload the page to see what serves now.",
};

export const problemBox = () => el("p.problem", { role: "alert" });
export const warnings = (texts) => (texts ?? []).map((text) => el("p.warning", message(text)));

export function message(text, details = []) {
  return text.split(/`([^`]+)`/).map((part, at) => {
    if (at % 2 === 0) return part;
    if (!LABELS.has(part)) return el("code", part);
    const onclick = () => goToField(part, details[0]?.column);
    return el("button.link", { type: "button", onclick }, LABELS.get(part));
  });
}

export function showProblem(box, error) {
  if (error.name === "AbortError") return;
  const text = error.status === 401 ? "This needs a valid key." : error.message;
  fill(box, message(text, error.details), error.code in ADVICE && ` ${ADVICE[error.code]}`);
  for (const [, field] of text.matchAll(/`([^`]+)`/g)) unfold(findControl(field));
  if (box.isConnected) box.scrollIntoView({ block: "nearest" });
}

// A view without the control may have a button that leads to one with it.
export function goToField(field, column) {
  const control = findControl(field, column);
  unfold(control);
  control?.focus();
  if (!control) document.querySelector("[name=retrain]")?.goTo(field);
}

function findControl(field, column) {
  const isAboutColumns = LABELS.get(field) === LABELS.get("column_types");
  const named = document.getElementsByName(isAboutColumns ? "column_types" : field);
  const controls = [...named].filter((control) => !control.closest("[hidden]"));
  return controls.find((control) => column && control.dataset.column === column) ?? controls[0];
}

function unfold(control) {
  const fold = control?.closest("details:not([open])");
  if (!fold) return;
  fold.open = true;
  unfold(fold);
}
