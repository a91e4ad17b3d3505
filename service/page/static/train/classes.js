// The controls for a rare class: which it is, when it is predicted, and how much it weighs.

import { el, fill, select } from "../shared/dom.js";
import { asOptions, entry, menu } from "../shared/fields.js";
import { LABELS } from "../shared/messages.js";

const GOALS = Object.entries({
  "": "automatic",
  probability: "a probability",
  recall: "a recall to reach",
  precision: "a precision to reach",
});

const numberInput = (properties) =>
  el("input", { type: "number", min: 0, step: "any", required: true, ...properties });

// `classes` is missing if the file's classes are not known.
export function positiveClass(choices, classes) {
  if (!classes) return entry(choices, "positive", { placeholder: "the rarer" });
  return menu(choices, "positive", [[undefined, "the rarer"], ...asOptions(classes)]);
}

export function threshold(choices) {
  const given = choices.threshold ?? { "": 0.8 };
  const [[kind, value]] = Object.entries(
    typeof given === "object" ? given : { probability: given },
  );
  const goal = select(GOALS, { name: "threshold", value: kind });
  const level = numberInput({ max: 1, value });
  const levelLabel = el("label", "Value, from 0 to 1", level);
  function follow() {
    // A disabled input is not validated, which a hidden one would be.
    level.disabled = !goal.value;
    levelLabel.hidden = level.disabled;
    const number = level.valueAsNumber;
    const chosen = goal.value === "probability" ? number : { [goal.value]: number };
    choices.threshold = goal.value ? chosen : undefined;
  }
  follow();
  const goalLabel = el("label", LABELS.get("threshold"), goal);
  return el("div.fields.wide", { oninput: follow }, goalLabel, levelLabel);
}

export function classWeights(choices, classes) {
  const given = choices.class_weight ?? "";
  const weights = new Map(typeof given === "object" ? Object.entries(given) : []);
  const names = classes ?? [...weights.keys()];
  const options = [
    ["", "equal"],
    ["balanced", "balanced"],
    ["each", "one for each class"],
  ];
  const value = typeof given === "object" ? "each" : given;
  const kind = select(options.slice(0, names.length ? 3 : 2), { name: "class_weight", value });
  const inputs = names.map((name) => numberInput({ value: weights.get(name) ?? 1 }));
  const labels = inputs.map((input, at) => el("label", `Weight of ${names[at]}`, input));
  const each = el("div.fields");
  function follow() {
    const numbers = inputs.map((input, at) => [names[at], input.valueAsNumber]);
    choices.class_weight =
      kind.value === "each" ? Object.fromEntries(numbers) : kind.value || undefined;
  }
  kind.onchange = () => fill(each, kind.value === "each" && labels);
  kind.onchange();
  follow();
  return el("div.stack", { oninput: follow }, el("label", LABELS.get("class_weight"), kind), each);
}
