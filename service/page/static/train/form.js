// The form that starts a job. It sends exactly the choices that it shows.

import { form } from "../shared/actions.js";
import { call } from "../shared/api.js";
import { el, fill } from "../shared/dom.js";
import { asOptions, entry, menu, pick } from "../shared/fields.js";
import { stemOf } from "../shared/files.js";
import { READING_FIELDS } from "../shared/reading.js";
import { randomId, saveDraft } from "./drafts.js";
import { settings } from "./settings.js";

const LIKELY_TARGET = /^(target|label|class|classes|outcome|diagnosis|churn|survived)$/i;

export function trainingForm(draft, file, { columns }, table) {
  const { choices } = draft;
  const names = columns.map(({ name }) => name);
  // The guesses are not stored as choices, so they follow the file until the user changes them.
  const target = () =>
    choices.target === null || names.includes(choices.target)
      ? choices.target
      : guessTarget(columns);
  const name = () => choices.name ?? nameFor(file);
  const others = settings(choices, columns, target);

  function fields() {
    const ofTable = columns.length > 0 && { target: identify(target(), names), ...table.fields() };
    const reading = pick(choices, READING_FIELDS);
    return { ...others.fields(), ...reading, ...ofTable, name: name() };
  }
  const targetMenu = menu(choices, "target", [
    ...asOptions(names),
    [null, "nothing: find unusual rows"],
  ]);
  const nameEntry = nameControl(choices, name);
  const element = form(
    "Train",
    () => submit(draft, file, fields(), { name: name(), target: target() }),
    columns.length > 0 && targetMenu,
    nameEntry,
    others.element,
  );
  targetMenu.control.length = names.length + 1; // without a target that this file lacks
  targetMenu.control.selectedIndex = target() === null ? names.length : names.indexOf(target());
  targetMenu.onchange = () => {
    // These name the classes of the target before.
    Object.assign(choices, { positive: undefined, class_weight: undefined });
    table.mark(target());
    others.redraw();
  };
  table.mark(target());
  return element;
}

function guessTarget(columns) {
  const usable = columns.filter(({ type }) => ["number", "category"].includes(type));
  return (usable.find(({ name }) => LIKELY_TARGET.test(name)) ?? usable.at(-1) ?? columns.at(-1))
    ?.name;
}

// The first of several columns of one name can be told only by its position.
function identify(target, names) {
  return names.includes(`${target} (2)`) ? names.indexOf(target) : (target ?? undefined);
}

function nameFor(file) {
  const letters = stemOf(file.name).normalize("NFD").replace(/\p{M}/gu, "");
  return (
    letters
      .replace(/[^\w-]+/g, "-")
      .replace(/^[^a-z]+|-+$/gi, "")
      .slice(0, 64) || "model"
  );
}

// It says when the name is taken, since the new version may then replace the one that serves.
function nameControl(choices, name) {
  const label = entry(choices, "name", { value: name(), required: true });
  const hint = el("small");
  async function describe() {
    const search = name();
    const { models } = await call(`models?${new URLSearchParams({ search })}`);
    const taken = models.find((model) => model.name === search);
    const effect = taken?.aliases.production
      ? `Version ${taken.serving} goes on serving until you promote another.`
      : "It will serve as soon as it is trained.";
    if (search === name()) fill(hint, taken && `This adds a version to ${search}. ${effect}`);
  }
  label.oninput = () => describe().catch(() => fill(hint));
  label.oninput();
  return el("div.field", label, hint);
}

// The key stays until a reply comes, so that pressing again after a lost one makes no second job.
async function submit(draft, file, fields, settled) {
  const content = JSON.stringify([draft.file.id, fields]);
  if (draft.unanswered?.content !== content) draft.unanswered = { content, key: randomId() };
  saveDraft(draft);
  const headers = { "Idempotency-Key": draft.unanswered.key };
  const from = location.hash;
  const trace = fields.algorithm !== "perceptron" || undefined;
  const job = await call("train", { form: { ...fields, trace, file }, headers });
  draft.unanswered = undefined;
  saveDraft({ id: job.id, file: draft.file, choices: { ...draft.choices, ...settled } });
  saveDraft(draft);
  if (location.hash === from) location.hash = `#/jobs/${job.id}`;
}
