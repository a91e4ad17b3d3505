// Inputs for one row. They take any text, as /predict does, and the tab remembers them.

import { el, fold, select } from "../shared/dom.js";
import { count, figure } from "../shared/format.js";
import { columnName } from "./report.js";

const MOST_IN_SIGHT = 24;
const MOST_UNNAMED = 100;
const MILLISECONDS_A_DAY = 86_400_000;
const OTHER = "\0other";

// `request(fields)` gives the options for `call`, `values()` each column's text, and `typed()`
// something that changes whenever the row does.
export function rowInputs(model) {
  const storedAs = `${location.pathname} row ${model.name}`;
  const edited = new Map(JSON.parse(sessionStorage.getItem(storedAs)));
  const isPasted = !model.preprocessing.columns && model.n_features > MOST_UNNAMED;
  const inputs = isPasted ? pastedRow(model, edited) : fieldsOfRow(model, edited);
  inputs.element.addEventListener("input", () =>
    sessionStorage.setItem(storedAs, JSON.stringify([...edited])),
  );
  return { ...inputs, typed: () => JSON.stringify([...edited]) };
}

function pastedRow(model, edited) {
  const input = el("textarea", { required: true, value: edited.get("") ?? "" });
  input.oninput = () => edited.set("", input.value);
  function request(fields) {
    const text = input.value.trim();
    if (!text.includes(":")) return { json: { ...fields, X: [text.split(/[\s,;]+/).map(toCell)] } };
    const line = text.replace(/^(?=\S+:)/, "0 "); // LIBSVM's lines start with a label
    return { form: { ...fields, file: new File([line], "row") } };
  }
  const label = `${count(model.n_features)} numbers with commas between, or pairs such as 3:0.5 7:1`;
  return { element: el("label", label, input), request, values: () => new Map() };
}

function fieldsOfRow(model, edited) {
  const columns =
    model.preprocessing.columns ??
    model.features.map((name) => ({ name, kind: "number", fill: 0 }));
  const textOf = (column) => edited.get(column.name) ?? typicalText(column);
  const field = (column) =>
    control(column, columnName(model, column.name), textOf(column), (text) =>
      edited.set(column.name, text),
    );
  const shares = new Map(Object.entries(model.importance ?? {}));
  const ranked = columns.toSorted((a, b) => (shares.get(b.name) ?? 0) - (shares.get(a.name) ?? 0));
  const folded = new Set(
    ranked.slice(columns.length > MOST_IN_SIGHT ? MOST_IN_SIGHT / 2 : Infinity),
  );
  const grid = (isFolded) =>
    el("div.fields", columns.filter((one) => folded.has(one) === isFolded).map(field));
  const rest =
    folded.size > 0 && fold(`${count(folded.size)} columns that matter less`, grid(true));
  return {
    element: el("div.stack", grid(false), rest),
    request: (fields) => ({
      json: { ...fields, X: [columns.map((one) => cellOf(one, textOf(one)))] },
    }),
    values: () => new Map(columns.map((column) => [column.name, textOf(column)])),
  };
}

// Numbers go as numbers: as text, 1.234 is thousands to a model that learnt decimal commas.
const toCell = (text) => (/^\s*-?\d*\.?\d+(e[+-]?\d{1,2})?\s*$/i.test(text) ? Number(text) : text);

function cellOf({ kind }, text) {
  if (text === "" && kind !== "text") return null;
  if (kind === "vector") return text.trim().replace(/^[^[{].*/s, "[$&]");
  return kind === "number" ? toCell(text) : text;
}

function typicalText(column) {
  if (column.kind === "category") return column.levels?.find(Boolean) ?? "";
  if (typeof column.fill !== "number") return "";
  return column.kind === "number"
    ? String(Number(column.fill.toPrecision(10)))
    : spell(column, column.fill);
}

function spell(column, value) {
  if (column.kind === "number") return figure(value, 7);
  if (column.kind === "time") {
    const minutes = Math.round(60 * value);
    return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
  }
  const hasTime =
    column.cycles?.includes("day") || [column.low, column.high].some((days) => days % 1);
  const moment = new Date(Math.round(value * MILLISECONDS_A_DAY)).toISOString();
  return moment.slice(0, hasTime ? 16 : 10).replace("T", " ");
}

function control(column, name, value, set) {
  const levels = column.levels?.filter(Boolean);
  if (levels?.length) return levelControl(levels, name, value, set);
  const isLong = ["text", "vector"].includes(column.kind);
  const placeholder =
    { vector: `${column.length} numbers`, date: "2024-12-31 13:08" }[column.kind] ?? "missing";
  const input = el(isLong ? "textarea" : "input", {
    value,
    placeholder,
    oninput: () => set(input.value),
  });
  const range =
    column.low != null &&
    el("small", `${spell(column, column.low)} to ${spell(column, column.high)}`);
  return el(isLong ? "div.field.whole" : "div.field", el("label", name, input), range);
}

function levelControl(levels, name, value, set) {
  const isKnown = value === "" || levels.includes(value);
  const options = [
    ...levels.map((level) => [level, level]),
    ["", "(missing)"],
    [OTHER, "(something else…)"],
  ];
  const menu = select(options, { value: isKnown ? value : OTHER });
  const other = el("input", {
    hidden: isKnown,
    value: isKnown ? "" : value,
    ariaLabel: `Another ${name}`,
  });
  function oninput() {
    other.hidden = menu.value !== OTHER;
    set(other.hidden ? menu.value : other.value);
  }
  return el("div.field", { oninput }, el("label", name, menu), other);
}
