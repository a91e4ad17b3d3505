// The settings that few need, folded away. Only those that apply are shown, and sent.

import { el, fill, fold, note } from "../shared/dom.js";
import { asOptions, automatic, entry, keepingFocus, menu, pick, tick } from "../shared/fields.js";
import { LABELS } from "../shared/messages.js";
import { classWeights, positiveClass, threshold } from "./classes.js";

const TASKS = [
  ["classification", "a class"],
  ["regression", "a number"],
  ["novelty", "unusual rows"],
];
const KERNELS = ["rbf", "linear", "poly", "sigmoid", "laplacian"];
const SCALES = ["standard", "minmax", "none"];
const CLASS_METRICS = ["accuracy", "balanced_accuracy", "f1_macro", "roc_auc", "average_precision"];
const NUMBER_METRICS = ["r2", "rmse", "mae"];
// Giving one of these turns the automatic choice of a model off.
const OF_A_KERNEL = ["C", "gamma", "nu", "epsilon", "degree", "coef0", "scale"];
const TAGS = {
  parse: (text) =>
    Object.fromEntries(
      text
        .split(",")
        .map(toTag)
        .filter(([key]) => key),
    ),
  spell: (tags) =>
    Object.entries(tags)
      .map((tag) => tag.join("="))
      .join(", "),
  placeholder: "team=risk, run=7",
};

function toTag(text) {
  const [key, value = ""] = text.split(/=(.*)/s);
  return [key.trim(), value.trim()];
}

// `target()` names the column to predict. It is null for none, and undefined for a LIBSVM file.
export function settings(choices, columns, target) {
  const groups = [
    ["Task and testing", testingControls],
    ["Rare classes", classControls],
    ["Kernel, C and gamma", kernelControls],
    ["Limits and tags", limitControls],
  ].map(([summary, controls]) => ({ controls, element: fold(summary) }));
  const carried = el("div.stack");
  const element = el(
    "div.folds",
    groups.map((group) => group.element),
    carried,
  );
  const shown = (part) => [...part.querySelectorAll("[name]")].map(({ name }) => name);
  const situation = () => describe(choices, columns, target());
  let drawnFor;

  function redraw() {
    drawnFor = JSON.stringify([situation(), choices.tune]);
    keepingFocus(element, () => {
      for (const group of groups) {
        fill(group.element.lastChild, group.controls(choices, situation()));
        group.element.hidden = shown(group.element).length === 0;
        group.element.open ||= shown(group.element).some((name) => choices[name] !== undefined);
      }
    });
    fill(carried, carriedNote(choices, redraw));
  }
  element.oninput = ({ target: control }) => {
    keepKernelConsistent(choices, control.name, columns.length > 0);
    if (drawnFor === JSON.stringify([situation(), choices.tune])) return;
    redraw();
    const now = document.activeElement;
    if (now.type === "text") now.setSelectionRange(now.value.length, now.value.length);
  };
  keepKernelConsistent(choices, "C", columns.length > 0);
  redraw();
  const fields = () => ({
    ...(target() === null && { task: "novelty" }),
    ...pick(choices, [...shown(element), ...withoutControl(choices)]),
  });
  return { element, redraw, fields };
}

function describe(choices, columns, target) {
  const column = columns.find(({ name }) => name === target);
  const task = target === null ? "novelty" : choices.task;
  const isOpen = task === undefined || task === "auto";
  const mayBeNumber = column?.type !== "category";
  const mayBeClass = column?.type !== "number" || column.values != null;
  return {
    others: columns.filter((other) => other !== column).map(({ name }) => name),
    classes: column?.values,
    hasTarget: target !== null,
    isNovelty: task === "novelty",
    hasClasses: isOpen ? mayBeClass : task === "classification",
    hasNumbers: isOpen ? mayBeNumber : task === "regression",
    kernel: choices.kernel ?? (columns.length ? "auto" : "rbf"),
    isTable: columns.length > 0,
  };
}

function keepKernelConsistent(choices, changed, isTable) {
  if ((choices.kernel ?? (isTable ? "auto" : "rbf")) !== "auto") return;
  if (changed === "kernel") for (const name of OF_A_KERNEL) choices[name] = undefined;
  else if (OF_A_KERNEL.some((name) => choices[name] !== undefined)) choices.kernel = "rbf";
}

function testingControls(
  choices,
  { others, hasTarget, isNovelty, hasClasses, hasNumbers, isTable },
) {
  const columnMenu = (name) =>
    menu(choices, name, [automatic(), [false, "no column"], ...asOptions(others)]);
  const metrics = [...(hasClasses ? CLASS_METRICS : []), ...(hasNumbers ? NUMBER_METRICS : [])];
  return [
    el(
      "div.fields.wide",
      hasTarget && menu(choices, "task", [automatic(), ...TASKS]),
      isTable && [columnMenu("group"), columnMenu("time")],
    ),
    !isNovelty && [
      tick(choices, "compare", "Forests, boosting and others, on the same rows"),
      tick(choices, "tune", "For the best settings. It takes several times as long"),
      choices.tune && menu(choices, "metric", [automatic(), ...asOptions(metrics)]),
    ],
  ];
}

function classControls(choices, { classes, hasClasses, hasTarget, isNovelty }) {
  const mayHaveTwo = hasClasses && (!classes || classes.length === 2);
  return [
    (mayHaveTwo || (isNovelty && hasTarget)) && positiveClass(choices, classes),
    mayHaveTwo && threshold(choices),
    hasClasses && classWeights(choices, classes),
  ];
}

function kernelControls(choices, { kernel, isTable, isNovelty, hasClasses, hasNumbers }) {
  const usual = isTable
    ? [automatic()]
    : [
        [undefined, "rbf"],
        ["auto", "automatic"],
      ];
  const named = asOptions(KERNELS.filter((name) => isTable || name !== "rbf"));
  const number = (name, placeholder) =>
    entry(choices, name, { placeholder: kernel === "auto" ? "automatic" : placeholder });
  return [
    el(
      "div.fields",
      menu(choices, "kernel", [...usual, ...named]),
      !isNovelty && number("C", "1"),
      kernel !== "linear" && number("gamma", "scale"),
      number("nu", "none"),
      hasNumbers && number("epsilon", "automatic"),
      kernel === "poly" && number("degree", "3"),
      ["poly", "sigmoid"].includes(kernel) && number("coef0", "0"),
      menu(choices, "scale", [automatic(), ...asOptions(SCALES)]),
    ),
    hasClasses && kernel !== "auto" && tick(choices, "probability"),
    note(
      "The automatic kernel chooses all of these itself. If you give one, the kernel becomes rbf.",
    ),
  ];
}

function limitControls(choices, { kernel, isNovelty }) {
  return [
    el(
      "div.fields",
      kernel === "auto" && !isNovelty && entry(choices, "max_rows", { placeholder: "automatic" }),
      entry(choices, "time_limit", { placeholder: "seconds" }),
      entry(choices, "seed", { placeholder: "0" }),
    ),
    entry(choices, "tags", TAGS),
  ];
}

// A model that was trained through the API may have settings for which the page has no control.
const withoutControl = (choices) =>
  Object.keys(choices).filter((name) => !LABELS.has(name) && choices[name] !== undefined);

function carriedNote(choices, redraw) {
  const names = withoutControl(choices);
  const texts = names.map((name) => `${name} ${JSON.stringify(choices[name])}`);
  function onclick({ target }) {
    for (const name of names) choices[name] = undefined;
    target.dispatchEvent(new Event("change", { bubbles: true }));
    redraw();
  }
  const drop = el("button.link", { type: "button", onclick }, "Drop them");
  return names.length > 0 && note(`Also as before: ${texts.join(", ")}. `, drop);
}
