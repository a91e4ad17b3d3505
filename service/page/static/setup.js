// Choosing a file, checking its columns, and starting a job.

import { call, request } from "./api.js";
import { attempt, button, card, count, el, fill, form } from "./dom.js";
import { problemBox, select, table, title, warnings } from "./dom.js";
import { moreOptions } from "./options.js";

const SAMPLES = [
  ["moons.csv", "Two moons", "Two features, so you can watch the boundary form"],
  ["customers.csv", "Customers", "Categories, numbers, gaps and an ID column"],
  ["wave.csv", "A wave", "Regression, with its epsilon tube"],
];
const TYPES = [
  ["number", "number"],
  ["category", "category"],
  ["text", "text"],
  ["date", "date"],
  ["date_dmy", "date, day first"],
  ["date_mdy", "date, month first"],
  ["time", "time of day"],
  ["vector", "vector"],
];
// An identifier that repeats. It is inferred, and chosen under the options rather than as a type.
const GROUP = ["group", "group of rows"];
const TASKS = ["auto", "classification", "regression"];
const KERNELS = ["auto", "rbf", "linear", "poly", "sigmoid", "laplacian"];
const MOST_COLUMNS_SHOWN = 300;

export function showSetup(view, signal) {
  const [problem, status] = [problemBox(), el("p.quiet", { role: "status" })];
  const input = el("input", { type: "file" });
  const drop = el(
    "label.drop",
    el("strong", "Drop a file here, or choose one"),
    "CSV, Excel, Parquet, JSON, ARFF or LIBSVM",
    input,
  );

  async function upload(file) {
    const body = new FormData();
    body.append("file", file);
    status.textContent = `Reading ${file.name}…`;
    const dataset = await call("datasets", { method: "POST", body }).finally(() => fill(status));
    // A job keeps its own copy, so the stored one goes when the user moves on.
    const discard = () =>
      request(`datasets/${dataset.id}`, { method: "DELETE", keepalive: true }).catch(() => {});
    if (signal.aborted) return discard();
    signal.addEventListener("abort", discard);
    addEventListener("pagehide", discard, { signal });
    showColumns(view, file.name, dataset);
  }

  // The input lies over the whole zone, so the browser itself takes the drop.
  input.onchange = async () => {
    if (input.files[0]) await attempt(drop, problem, () => upload(input.files[0]));
    input.value = "";
  };
  input.ondragenter = () => drop.classList.add("over");
  input.ondragleave = input.ondrop = () => drop.classList.remove("over");

  const samples = SAMPLES.map(([name, heading, description]) =>
    button([el("strong", heading), el("span.quiet", description)], problem, async () =>
      upload(new File([await (await request(`static/${name}`)).blob()], name)),
    ),
  );
  fill(
    view,
    el(
      "div.intro",
      title("From a table to a served model"),
      el("p.quiet", "Pick the column to predict. Encoding, scaling and honest metrics are done for you."),
    ),
    drop,
    problem,
    status,
    el("h2", "Or try made-up data"),
    el("div.samples", samples),
  );
}

function showColumns(view, fileName, dataset) {
  const { columns } = dataset;
  const types = new Map(columns.slice(0, MOST_COLUMNS_SHOWN).map((c) => [c, typeSelect(c)]));
  const names = columns.map(({ name }, position) => [position, name]);
  const target = select([...names, ["", "nothing: find unusual rows"]], { selectedIndex: names.length - 1 });
  const usualKernel = columns.length ? "auto" : "rbf";
  const [controls, options] = [settingControls(fileName, usualKernel), moreOptions(columns)];
  const probability = el("label.tick", controls.probability, "Give probabilities, for classes");
  const targetColumn = () => (target.value === "" ? null : columns[target.value]);

  const rows = [...types].map(([column, type]) => [
    column.name,
    [type, el("span.badge", "target")],
    count(column.missing),
    el("span.quiet", column.examples.join(", ")),
  ]);
  function update() {
    for (const [column, type] of types) {
      type.hidden = column === targetColumn();
      type.nextSibling.hidden = !type.hidden;
    }
    probability.hidden = controls.kernel.value === "auto"; // which always gives them
    options.follow(targetColumn(), columns.length && !targetColumn() ? "novelty" : controls.task.value);
  }
  target.onchange = controls.task.onchange = controls.kernel.onchange = update;

  // Naming a setting turns the automatic choice off, so only those that were changed are sent.
  async function train() {
    const { name, task, kernel, tune, compare } = controls;
    const json = { dataset: dataset.id, trace: true, name: name.value, task: task.value, ...options.fields() };
    if (kernel.value !== usualKernel) json.kernel = kernel.value;
    if (controls.probability.checked && !probability.hidden) json.probability = true;
    if (tune.checked) json.tune = true;
    if (compare.checked) json.compare = true;
    if (columns.length) Object.assign(json, selection(types, targetColumn()));
    location.hash = `#/jobs/${(await call("train", { json })).id}`;
  }

  const another = el("button", { onclick: () => dispatchEvent(new Event("hashchange")) }, "Another file");
  const size = `${count(dataset.n_rows)} rows, ${count(dataset.n_columns)} columns`;
  const hiddenCount = columns.length - types.size;
  fill(
    view,
    el("div.heading", el("div", title(fileName), el("p.quiet", size)), another),
    warnings(dataset.warnings),
    el(
      "div.split",
      card(
        "Check the columns",
        columns.length
          ? el("div.last-column-optional", table(["Column", "Read as", "Missing", "Examples"], rows))
          : el("p.quiet", "A LIBSVM file holds its own targets and numbers."),
        hiddenCount > 0 && el("p.quiet", `${count(hiddenCount)} more are used as they were read.`),
      ),
      card(
        "Train",
        form(
          "Train",
          train,
          columns.length > 0 && el("label", "Column to predict", target),
          el("label", "Model name", controls.name),
          el("div.fields", el("label", "Task", controls.task), el("label", "Kernel", controls.kernel)),
          el("label.tick", controls.tune, "Search harder for the best settings"),
          probability,
          el("label.tick", controls.compare, "Compare with other kinds of model"),
          options.element,
        ),
      ),
    ),
  );
  update();
  view.querySelector("h1").focus();
}

const isUsed = (column) => [...TYPES, GROUP].some(([type]) => type === column.type);

function typeSelect(column) {
  const leaveOut = ["", isUsed(column) ? "leave out" : `leave out (${column.type})`];
  const value = isUsed(column) ? column.type : "";
  const group = column.type === "group" ? [GROUP] : [];
  return select([...TYPES, ...group, leaveOut], { value, ariaLabel: `How to read ${column.name}` });
}

function settingControls(fileName, usualKernel) {
  const stem = fileName.split(".")[0].replace(/[^\w-]+/g, "-").replace(/^[^a-z]+/i, "");
  const tick = () => el("input", { type: "checkbox" });
  return {
    name: el("input", { value: stem.slice(0, 64) || "model", required: true }),
    task: select(TASKS.map((task) => [task, task])),
    kernel: select(KERNELS.map((kernel) => [kernel, kernel]), { value: usualKernel }),
    tune: tick(),
    probability: tick(),
    compare: tick(),
  };
}

// The request's fields for the target, and for the columns whose type was changed.
function selection(types, target) {
  const others = [...types].filter(([column]) => column !== target);
  const changed = others.filter(([column, { value }]) => value && value !== column.type);
  const dropped = others.filter(([column, { value }]) => !value && isUsed(column));
  return {
    ...(target ? { target: target.name } : { task: "novelty" }),
    ignore: dropped.map(([column]) => column.name),
    column_types: Object.fromEntries(changed.map(([column, { value }]) => [column.name, value])),
  };
}
