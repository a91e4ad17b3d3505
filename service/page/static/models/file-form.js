// Choosing a file for a model to read. It is sent at once, and again whenever a choice changes.

import { latestOnly } from "../shared/actions.js";
import { el, fill } from "../shared/dom.js";
import { filePicker } from "../shared/files.js";
import { problemBox } from "../shared/messages.js";
import { readingControls } from "../shared/reading.js";

// `send(fields, signal)` gets the file and how to read it.
export function fileForm({ prompt, controls, send, signal }) {
  const problem = problemBox();
  const status = el("p.quiet", { role: "status" });
  const reading = readingControls({});
  let file;

  const sendFile = latestOnly(signal, problem, async (signal) => {
    if (!file) return;
    fill(status, `Working on ${file.name}…`);
    try {
      await send({ ...reading.chosen(), file }, signal);
    } finally {
      if (!signal.aborted) fill(status);
    }
  });
  const picker = filePicker(".drop.compact", el("strong", prompt), (chosen) => {
    file = chosen;
    sendFile();
  });
  const choices = el("div.stack", { onchange: () => sendFile() }, controls, reading.element);
  return [picker, status, problem, choices];
}
