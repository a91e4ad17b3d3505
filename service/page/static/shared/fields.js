// Controls for a request's fields. Each reads and writes `choices[name]`, in the API's own form.
// A choice that is undefined is left to the server.

import { el, select } from "./dom.js";
import { LABELS } from "./messages.js";

const labelled = (name, control, hint) =>
  el("label", LABELS.get(name), control, hint && el("small", hint));

// Each option is [value, text]. A choice that is not among them is added, so that it shows.
export function menu(choices, name, listed) {
  const chosen = choices[name];
  const isListed = chosen === undefined || listed.some(([value]) => value === chosen);
  const options = isListed ? listed : [...listed, [chosen, String(chosen)]];
  const selectedIndex = Math.max(
    0,
    options.findIndex(([value]) => value === chosen),
  );
  const control = select(
    options.map(([value, text]) => [value ?? "", text]),
    { name, selectedIndex },
  );
  control.oninput = () => {
    choices[name] = options[control.selectedIndex][0];
  };
  return labelled(name, control);
}

// `parse` makes the field's value of the text, and `spell` does the reverse.
export function entry(choices, name, { parse = String, spell = String, hint, ...properties } = {}) {
  const value = choices[name] === undefined ? "" : spell(choices[name]);
  const control = el("input", { name, value, autocomplete: "off", ...properties });
  control.oninput = () => {
    const text = control.value.trim();
    choices[name] = text === "" ? undefined : parse(text);
  };
  return labelled(name, control, hint);
}

export function tick(choices, name, hint) {
  const control = el("input", { type: "checkbox", name, checked: Boolean(choices[name]) });
  control.oninput = () => {
    choices[name] = control.checked || undefined;
  };
  return el("label.tick", control, el("span", LABELS.get(name), hint && el("small", hint)));
}

export const automatic = (found) => [undefined, found ? `automatic: ${found}` : "automatic"];
export const asOptions = (values) => values.map((value) => [value, String(value)]);

export const pick = (choices, names) =>
  Object.fromEntries(names.map((name) => [name, choices[name]]).filter(([, v]) => v !== undefined));

// Replaces controls by their new selves, without taking the keyboard from the user.
export function keepingFocus(container, replace) {
  const { name } = container.contains(document.activeElement) ? document.activeElement : {};
  replace();
  if (name) container.querySelector(`[name="${name}"]`)?.focus({ preventScroll: true });
}
