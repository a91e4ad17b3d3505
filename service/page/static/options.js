// The settings that few need to change: how rows are held out, and when a class is predicted.

import { el, fill, select } from "./dom.js";

const GOALS = [
  ["", "automatic"],
  ["probability", "a probability"],
  ["recall", "a recall to reach"],
  ["precision", "a precision to reach"],
];

// `fields()` has only what was chosen. `follow(target, task)` shows the controls that apply.
export function moreOptions(columns) {
  const keySelect = () =>
    select([["", "automatic"], ["false", "no column"], ...columns.map(({ name }, position) => [position, name])]);
  const [group, time, goal] = [keySelect(), keySelect(), select(GOALS)];
  const [positive, examples] = [el("input", { placeholder: "the rarer" }), el("datalist", { id: "classes" })];
  positive.setAttribute("list", examples.id);
  const level = el("input", { type: "number", min: 0, max: 1, step: "any", required: true });
  const levelLabel = el("label", "Value, from 0 to 1", level);
  const forClasses = el("div.fields", el("label", "Class of interest", positive), el("label", "Threshold", goal), levelLabel);

  function showLevel() {
    // A disabled input is not validated, which a hidden one would be.
    levelLabel.hidden = level.disabled = forClasses.hidden || !goal.value;
  }
  goal.onchange = () => {
    level.value = goal.value === "probability" ? 0.5 : 0.8;
    showLevel();
  };
  const keys = columns.length > 0 && [el("label", "Keep rows together by", group), el("label", "Test on the latest rows by", time)];
  const element = el("details", el("summary", "Groups, time and rare classes"), el("div.stack", keys && el("div.fields", keys), forClasses, examples));
  level.oninvalid = () => (element.open = true);

  function follow(target, task) {
    forClasses.hidden = ["regression", "novelty"].includes(task);
    fill(examples, (target?.examples ?? []).map((value) => el("option", { value })));
    showLevel();
  }
  function fields() {
    const key = ({ value }) => (value === "false" ? false : columns[value]?.name);
    const threshold = goal.value === "probability" ? level.valueAsNumber : { [goal.value]: level.valueAsNumber };
    return {
      group: key(group),
      time: key(time),
      positive: (!forClasses.hidden && positive.value.trim()) || undefined,
      threshold: level.disabled ? undefined : threshold,
    };
  }
  return { element, follow, fields };
}
