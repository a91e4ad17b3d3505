// Buttons and forms that do something slow, which may fail.

import { el, fill } from "./dom.js";
import { problemBox, showProblem } from "./messages.js";

// Runs an action while `control` shows that it is busy, and puts any failure in `problem`.
export async function attempt(control, problem, action) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  fill(problem);
  try {
    await action();
  } catch (error) {
    showProblem(problem, error);
  } finally {
    control.ariaBusy = "false";
  }
}

export function button(text, problem, action, style = "") {
  const element = el(`button${style}`, { type: "button" }, text);
  element.onclick = () => attempt(element, problem, action);
  return element;
}

export function form(submitText, action, ...content) {
  const submit = el("button.primary", submitText);
  const problem = problemBox();
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(submit, problem, action);
  };
  return el("form.stack", { onsubmit }, content, submit, problem);
}

// Makes a function that runs `action(signal, ...)` and stops the run before, so the last one wins.
export function latestOnly(viewSignal, problem, action) {
  let running = null;
  return async (...parameters) => {
    running?.abort();
    running = new AbortController();
    const signal = AbortSignal.any([viewSignal, running.signal]);
    fill(problem);
    try {
      await action(signal, ...parameters);
    } catch (error) {
      if (!signal.aborted) showProblem(problem, error);
    }
  };
}
