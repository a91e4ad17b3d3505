// Scoring a whole file, and downloading the answers beside its own columns.

import { explainSilence, request } from "../shared/api.js";
import { card, el, fill, note, table } from "../shared/dom.js";
import { tick } from "../shared/fields.js";
import { download, stemOf } from "../shared/files.js";
import { figure } from "../shared/format.js";
import { warnings } from "../shared/messages.js";
import { fileForm } from "./file-form.js";

const BYTES_LOOKED_AT = 2 ** 17;
const ROWS_SHOWN = 5;
const CELL = /("(?:[^"]|"")*"|[^,\r\n"]*)(,|\r?\n)/gy;

export function scoringCard(model, signal) {
  const hasColumns = Boolean(model.preprocessing.columns);
  const choices = { keep: hasColumns || undefined };
  const outputs = [model.has_probabilities && "probabilities", model.has_intervals && "intervals"];
  const result = el("div.stack", { role: "status" });

  async function score(fields, running) {
    fill(result);
    const form = {
      model: model.reference,
      outputs: outputs.filter(Boolean),
      ...choices,
      ...fields,
    };
    const reply = await request("predict", {
      form,
      headers: { Accept: "text/csv" },
      signal: running,
    });
    const csv = await reply.blob().catch(explainSilence);
    const start = await csv.slice(0, BYTES_LOOKED_AT).text();
    // Without a byte-order mark, Excel garbles all but ASCII.
    const file = /\P{ASCII}/u.test(start) ? new Blob(["\ufeff", csv], { type: csv.type }) : csv;
    const saved = download(file, `${stemOf(fields.file.name)}-predictions.csv`, signal);
    const said = JSON.parse(reply.headers.get("X-Warnings"));
    fill(
      result,
      el("p.answer", el("span", "Downloaded ", saved)),
      warnings(said),
      firstRows(start),
    );
  }
  const controls = hasColumns && tick(choices, "keep", "Such as its ids, beside each answer");
  const form = fileForm({
    prompt: "Drop a file to score, or choose one",
    controls,
    send: score,
    signal,
  });
  return card("A whole file", form, result);
}

// The first column, which is often an id, and the answers.
function firstRows(text) {
  const rows = [[]];
  for (const [, cell, end] of text.matchAll(CELL)) {
    rows.at(-1).push(cell.replace(/^"|"$/g, "").replaceAll('""', '"'));
    if (end !== "," && rows.push([]) > ROWS_SHOWN + 1) break;
  }
  const [header, ...lines] = rows.slice(0, -1);
  if (!lines.length) return null;
  const from = Math.max(
    1,
    header.findLastIndex((name) => /^prediction\b/.test(name)),
  );
  const rounded = (cell) =>
    /^-?\d+\.\d{5,}(e-?\d+)?$/.test(cell) ? figure(Number(cell), 3) : cell;
  const to = from + (header[from + 1] === "low" ? 3 : 2);
  const part = (cells) => [cells[0], ...cells.slice(from, to).map(rounded)];
  return [
    table(part(header), lines.map(part), ".small.clipped"),
    note("The first rows, with only some of their columns."),
  ];
}
