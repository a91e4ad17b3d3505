// "Change and train again", from a job or a model.

import { el } from "../shared/dom.js";
import { can } from "../shared/key.js";
import { findDraft, randomId, saveDraft } from "./drafts.js";

// `origin` has the `job`'s id and the model's `name`, and for a model its `request` and `data`.
export function trainAgain(origin, { changes, focus } = {}) {
  const { file, choices } = findDraft(origin.job) ?? { choices: choicesOf(origin) };
  const id = randomId();
  saveDraft({ id, file, choices: { ...choices, ...changes }, wanted: origin.data?.name });
  location.hash = `#/train/${id}${focus ? `?focus=${focus}` : ""}`;
}

export function trainAgainButton(origin, style = "") {
  const onclick = () => trainAgain(origin);
  const goTo = (focus) => trainAgain(origin, { focus });
  const properties = { name: "retrain", onclick, goTo };
  return can("train") && el(`button${style}`, properties, "Change and train again");
}

// For a model that was trained elsewhere, or whose draft has expired.
function choicesOf({ name, request, data, task }) {
  const { kernel, trace, data_name, ...fields } = request ?? {};
  const { type, ...parameters } = kernel ?? {};
  const target = data?.target ?? (task === "novelty" ? null : undefined);
  return { ...fields, ...parameters, kernel: type, name, target };
}
