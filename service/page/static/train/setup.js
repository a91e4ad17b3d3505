// A draft's view: its file as it was read, beside the form that starts a job.

import { latestOnly } from "../shared/actions.js";
import { address, setQuery, showAgain } from "../shared/address.js";
import { call } from "../shared/api.js";
import { card, el, fill, note, title } from "../shared/dom.js";
import { filePicker } from "../shared/files.js";
import { counted, fileSize } from "../shared/format.js";
import { goToField, problemBox, warnings } from "../shared/messages.js";
import { readingControls } from "../shared/reading.js";
import { columnTable } from "./columns.js";
import { attachFile, findDraft, saveDraft } from "./drafts.js";
import { trainingForm } from "./form.js";
import { getFile } from "./shelf.js";
import { FORMATS } from "./start.js";

// So that Back need not send a large file again.
let lastPreview = {};

export async function showSetup(view, id, signal) {
  const draft = findDraft(id) ?? { id, choices: {} };
  const file = draft.file && (await getFile(draft.file.id));
  const problem = problemBox();
  const replace = latestOnly(signal, problem, async (signal, other) => {
    await attachFile(draft, other);
    if (!signal.aborted) showAgain();
  });
  for (const moment of ["input", "change"]) view.addEventListener(moment, () => saveDraft(draft));
  if (!file) return fill(view, askForFile(draft, replace), problem);

  const size = el("p.quiet", { role: "status" });
  const picker = filePicker(".button", "Use another file", replace);
  const heading = el("div.heading", el("div", title(file.name), size), picker);
  fill(view, heading, problem, previewAndForm(draft, file, size, signal));
}

function askForFile({ file, wanted = file?.name, choices }, take) {
  const which = wanted
    ? `Choose ${wanted} again, or a newer file.`
    : "Choose the file to train on.";
  return [
    title(choices.name ? `Train ${choices.name} again` : "Train a model"),
    el("p.quiet", which, choices.name && " The choices are kept."),
    filePicker(".drop", [el("strong", "Drop a file here, or choose one"), FORMATS], take),
  ];
}

function previewAndForm(draft, file, size, signal) {
  const problem = problemBox();
  const columns = el("div.stack");
  const training = el("div.stack");
  const reading = readingControls(draft.choices, () => read());

  const read = latestOnly(signal, problem, async (signal) => {
    size.textContent = `Reading ${fileSize(file.size)}…`;
    markStale(true);
    try {
      show(await previewOf(draft, file, reading.chosen(), signal));
    } catch (error) {
      if (!signal.aborted) showUnread(error);
      throw error;
    }
  });
  function markStale(isStale) {
    for (const part of [columns, training]) part.inert = isStale;
  }
  function show(preview) {
    size.textContent = `${counted(preview.n_rows, "row")}, ${counted(preview.n_columns, "column")}`;
    reading.describe(preview.read_as);
    const table = columnTable(preview.columns, draft.choices);
    fill(columns, warnings(preview.warnings), table.element);
    fill(training, card("Train a model", trainingForm(draft, file, preview, table)));
    markStale(false);
    goToWantedField();
  }
  function showUnread(error) {
    size.textContent = "Not read";
    reading.describe({ sheets: error.details?.find((detail) => detail.sheets)?.sheets });
    reading.element.open = true;
    const again = el("div.actions", el("button", { onclick: () => read() }, "Read it again"));
    fill(columns, !(error.status < 500) && again);
    fill(training, card("Train a model", note("This opens once the file has been read.")));
    markStale(false);
  }
  read();
  return el("div.split", card("Check the columns", problem, reading.element, columns), training);
}

async function previewOf(draft, file, options, signal) {
  const key = JSON.stringify([draft.file.id, options]);
  if (lastPreview.key !== key) {
    const preview = await call("datasets/preview", { form: { ...options, file }, signal });
    lastPreview = { key, preview };
  }
  return lastPreview.preview;
}

// A message about a job may lead here, to the control that it names.
function goToWantedField() {
  const field = address().query.get("focus");
  if (!field) return;
  setQuery({});
  setTimeout(goToField, 0, field); // once the view is on the screen
}
