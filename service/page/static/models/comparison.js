// Testing a version on new rows, alone or against another, and how those rows have drifted.

import { call } from "../shared/api.js";
import { card, el, fill, note, table } from "../shared/dom.js";
import { menu } from "../shared/fields.js";
import { counted } from "../shared/format.js";
import { fileForm } from "./file-form.js";
import { scoreTable } from "./metrics.js";
import { verdict } from "./verdict.js";

const MOST_DRIFTS = 20;

export function comparisonCard(model, versions, signal) {
  const others = versions.filter(({ version }) => version !== model.version);
  const options = others.map(({ name, version, serves }) => [
    `${name}@${version}`,
    `version ${version}${serves ? ", which serves" : ""}`,
  ]);
  const choices = {
    against:
      options[
        Math.max(
          0,
          others.findIndex(({ serves }) => serves),
        )
      ]?.[0],
  };
  const result = el("div.stack", { role: "status" });

  async function test(fields, signal) {
    fill(result);
    const form = { ...fields, against: choices.against };
    fill(result, outcome(await call(`models/${model.reference}/evaluate`, { form, signal })));
    result.scrollIntoView({ block: "nearest" });
  }
  const controls =
    others.length > 0 && menu(choices, "against", [...options, [undefined, "nothing"]]);
  const prompt = "Choose a file with known answers";
  const form = fileForm({ prompt, controls, send: test, signal });
  return { form: card(`Test version ${model.version} on new rows`, form), result };
}

function outcome(tested) {
  const { model, metrics, against, n_rows } = tested;
  const contenders = [
    [model, metrics],
    [against?.model, against?.metrics],
    ["A trivial guess", metrics?.baseline],
  ];
  return card(
    `On ${counted(n_rows, "new row")}`,
    verdict(tested.verdict),
    metrics && scoreTable(contenders),
    drift(tested),
  );
}

function drift({ drift, shifted }) {
  const rows = shifted.slice(0, MOST_DRIFTS).map((name) => [name, drift[name].change]);
  const rest = shifted.length - rows.length;
  return (
    rows.length > 0 && [
      table(["Column", "Change since training"], rows, ".records"),
      rest > 0 && note(`${counted(rest, "more column")} changed.`),
    ]
  );
}
