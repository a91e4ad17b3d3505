// The table of a file's columns, in which each can be given another type or be left out.

import { badge, el, fill, note, select, table } from "../shared/dom.js";
import { count } from "../shared/format.js";

const TYPES = Object.entries({
  number: "number",
  category: "category",
  text: "text",
  date: "date",
  date_dmy: "date, day first",
  date_mdy: "date, month first",
  time: "time of day",
  vector: "vector",
});
// An identifier that repeats. It is inferred, and chosen under the settings rather than as a type.
const GROUP = ["group", "group of rows"];
const LEAVE_OUT = "";
const WORTH_SEARCHING = 15;
const MOST_SHOWN = 500;

const isUsed = (column) => [...TYPES, GROUP].some(([type]) => type === column.type);
const usualType = (column) => (isUsed(column) ? column.type : LEAVE_OUT);

// `mark(target)` shows which column is predicted, and `fields()` gives the changed types.
export function columnTable(columns, choices) {
  const chosen = chosenTypes(columns, choices);
  const typeOf = (column) => chosen.get(column.name) ?? usualType(column);
  const search = el("input", {
    type: "search",
    placeholder: "Find a column",
    ariaLabel: "Find a column",
  });
  const matching = () =>
    columns.filter(({ name }) => name.toLowerCase().includes(search.value.toLowerCase()));
  const rows = el("div.stack");
  let target;

  function setType(some, type) {
    for (const { name } of some) chosen.set(name, type);
    Object.assign(choices, toFields(columns, typeOf), { features: undefined });
  }
  function draw() {
    const found = matching();
    const lines = found
      .slice(0, MOST_SHOWN)
      .map((column) => [
        column.name,
        column.name === target ? badge("to predict") : typeMenu(column, typeOf(column), setType),
        column.missing ? count(column.missing) : null,
        el("span.quiet", column.examples.join(" · ")),
      ]);
    const rest = found.length - lines.length;
    const more = rest > 0 && note(`Search for a name to reach the other ${count(rest)}.`);
    fill(
      rows,
      table(["Column", "Read as", "Missing", "Examples"], lines, ".records.columns"),
      more,
    );
  }
  search.oninput = draw;
  const setAll = select([["-", "Set all that are found to…"], ...TYPES, [LEAVE_OUT, "leave out"]], {
    ariaLabel: "Set all that are found",
    onchange() {
      setType(matching(), setAll.value);
      setAll.selectedIndex = 0;
      draw();
    },
  });

  const tools = columns.length > WORTH_SEARCHING && el("div.fields.wide", search, setAll);
  return {
    element: columns.length
      ? [tools, rows]
      : note("A LIBSVM file holds its own targets and numbers."),
    mark(name) {
      target = name;
      draw();
    },
    fields: () =>
      toFields(
        columns.filter(({ name }) => name !== target),
        typeOf,
      ),
  };
}

// From a request's fields, which may name columns that this file lacks.
function chosenTypes(columns, { column_types = {}, ignore = [], features }) {
  const chosen = new Map(Object.entries(column_types));
  for (const [at, { name }] of columns.entries()) {
    const isIn = (list) => list.includes(name) || list.includes(at);
    if (isIn(ignore) || (features && !isIn(features))) chosen.set(name, LEAVE_OUT);
  }
  return chosen;
}

function toFields(columns, typeOf) {
  const changed = columns.filter((column) => typeOf(column) !== usualType(column));
  const types = changed.filter(typeOf).map((column) => [column.name, typeOf(column)]);
  const ignore = changed.filter((column) => !typeOf(column)).map(({ name }) => name);
  return {
    column_types: types.length ? Object.fromEntries(types) : undefined,
    ignore: ignore.length ? ignore : undefined,
  };
}

function typeMenu(column, value, setType) {
  const leaveOut = [LEAVE_OUT, isUsed(column) ? "leave out" : `leave out (${column.type})`];
  const options = [...TYPES, ...(column.type === "group" ? [GROUP] : []), leaveOut];
  const menu = select(options, {
    value,
    name: "column_types",
    ariaLabel: `How to read ${column.name}`,
  });
  menu.dataset.column = column.name;
  menu.oninput = () => setType([column], menu.value);
  return menu;
}
