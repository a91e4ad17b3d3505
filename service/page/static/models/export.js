// Calling a model from a program, and taking it away as a file.

import { button } from "../shared/actions.js";
import { request } from "../shared/api.js";
import { card, el, fill, link, note } from "../shared/dom.js";
import { download } from "../shared/files.js";
import { can, hasKey } from "../shared/key.js";
import { problemBox, warnings } from "../shared/messages.js";

const FORMATS = [
  ["bundle", "Bundle", "For another svm-service, or for Python without a server"],
  ["onnx", "ONNX", "For any ONNX runtime"],
  ["libsvm", "LIBSVM", "For LIBSVM's tools, if the model takes only numbers"],
];

export function exportTab(model, signal) {
  return el("div.split.even", callCard(model), can("train") && exportCard(model, signal));
}

function callCard({ name }) {
  const address = new URL("predict", location.href).href.replaceAll("'", "%27");
  const lines = [
    `curl '${address}'`,
    `-F model=${name} -F file=@rows.csv`,
    hasKey() && '-H "Authorization: Bearer $KEY"',
    "-H 'Accept: text/csv'",
  ];
  return card(
    "Call it from a program",
    el("pre", { tabIndex: 0 }, lines.filter(Boolean).join(" \\\n  ")),
    note(
      "This asks the version that serves. ",
      link("docs", "The API's reference"),
      " has the other ways.",
    ),
  );
}

function exportCard(model, signal) {
  const problem = problemBox();
  const notes = el("div.stack");
  async function save(format) {
    fill(notes);
    const reply = await request(`models/${model.reference}/export?format=${format}`, { signal });
    fill(notes, warnings(JSON.parse(reply.headers.get("X-Warnings"))));
    download(await reply.blob(), reply.headers.get("Content-Disposition").split('"')[1], signal);
  }
  const rows = FORMATS.map(([format, name, use]) => [
    button(name, problem, () => save(format)),
    note(use),
  ]);
  return card("Download the model", el("div.pairs", rows), problem, notes);
}
