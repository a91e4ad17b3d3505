// The list of models, and one model's report, plots and versions.

import { call, request } from "./api.js";
import { button, card, count, el, figure, fill } from "./dom.js";
import { problemBox, table, title, warnings } from "./dom.js";
import { predictionForm } from "./prediction.js";
import { details, figures, importance } from "./report.js";

const PLOTS = {
  decision: "Fit",
  confusion: "Confusion",
  precision_recall: "Precision and recall",
  tuning: "Search",
  convergence: "Convergence",
};
const FORMATS = { bundle: "Bundle", libsvm: "LIBSVM", onnx: "ONNX" };

const referenceOf = ({ name, version }) => `${name}@${version}`;
const link = (reference, text = reference) => el("a", { href: `#/models/${reference}` }, text);
const moment = (text) => new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export async function showModels(view) {
  const { models, total } = await call("models?limit=1000");
  const rows = models.map((model) => [
    link(model.name),
    model.task,
    count(model.version),
    Object.entries(model.aliases).map(([alias, version]) => el("span.badge", `${alias}: ${version}`)),
    moment(model.created_at),
  ]);
  const list = table(["Name", "Task", "Newest", "Aliases", "Trained"], rows);
  const none = el("p", "There are none yet. ", el("a", { href: "#/" }, "Train one"), ".");
  const more = total > rows.length && el("p.quiet", `These are the first of ${count(total)}.`);
  fill(view, title("Models"), el("section.card.last-column-optional", total ? list : none, more));
}

// If the model has just been trained, `notes` are the job's warnings, which include the model's,
// and `live` is the solver's replay.
export async function showModel(view, reference, signal, { notes, live } = {}) {
  const model = await call(`models/${reference}`, { signal });
  const [release, versions, problem] = [el("div.actions"), el("div.stack"), problemBox()];

  async function showRelease() {
    const found = (await call(`models/${model.name}/versions?limit=20`)).versions;
    const aliases = Object.entries(found[0].aliases);
    const badges = (version) =>
      aliases.filter(([, at]) => at === version).map(([alias]) => el("span.badge", alias));
    const isLive = found[0].aliases.production === model.version;
    fill(release, badges(model.version), !isLive && button("Promote to production", problem, promote, ".primary"));
    const rows = found.map((each) => [link(referenceOf(each)), moment(each.created_at), badges(each.version)]);
    fill(versions, table(["Version", "Trained", "Aliases"], rows));
  }
  async function promote() {
    await call(`models/${model.name}/aliases/production`, { method: "PUT", json: { version: model.version } });
    await showRelease();
    view.querySelector("h1").focus();
  }
  await showRelease();

  fill(
    view,
    el("div.heading", el("div", title(referenceOf(model)), el("p.quiet", summary(model))), release),
    problem,
    warnings(notes ?? model.warnings),
    figures(model),
    el(
      "div.split",
      el("div.stack", plots(model, live, signal), details(model.metrics ?? {})),
      el(
        "div.stack",
        importance(model),
        card("Try a prediction", predictionForm(model)),
        card("Versions", versions),
        exports(model),
      ),
    ),
  );
}

function summary({ task, kernel, settings, tuning }) {
  const { type, ...parameters } = kernel;
  const { C, nu, epsilon } = settings;
  const given = Object.entries({ C, nu, epsilon, ...parameters }).filter(([, value]) => value != null);
  const texts = given.map(([name, value]) => `${name} ${figure(value)}`);
  const chosen = settings.kernel === "auto" ? ", chosen automatically" : "";
  return [task, `${type} kernel${chosen}`, ...texts, ...(tuning?.best ? ["tuned"] : [])].join(" · ");
}

function plots(model, live, signal) {
  const [stage, problem, drawn] = [el("div"), problemBox(), new Map()];
  async function image(kind) {
    const reply = await request(`models/${referenceOf(model)}/plot?kind=${kind}`, { signal });
    const src = URL.createObjectURL(await reply.blob());
    signal.addEventListener("abort", () => URL.revokeObjectURL(src));
    return el("img.plot", { src, alt: `${PLOTS[kind]} plot of ${model.name}` });
  }
  const choices = model.plots.map((kind) => [PLOTS[kind], () => image(kind)]);
  if (live) choices.unshift(["Solver", () => live]);
  const tabs = choices.map(([name, make]) => {
    const tab = button(name, problem, async () => {
      for (const other of tabs) other.ariaPressed = String(other === tab);
      if (!drawn.has(name)) drawn.set(name, await make());
      if (tab.ariaPressed === "true") fill(stage, drawn.get(name));
    });
    return tab;
  });
  tabs[0]?.onclick();
  const chooser = el("div.actions", { role: "group", ariaLabel: "Plots" }, tabs);
  return tabs.length > 0 && el("section.card", chooser, problem, stage);
}

function exports(model) {
  const [problem, notes] = [problemBox(), el("div.stack")];
  async function save(format) {
    fill(notes);
    const reply = await request(`models/${referenceOf(model)}/export?format=${format}`);
    fill(notes, warnings(JSON.parse(reply.headers.get("X-Warnings"))));
    const download = reply.headers.get("Content-Disposition").split('"')[1];
    const href = URL.createObjectURL(await reply.blob());
    el("a", { href, download }).click();
    URL.revokeObjectURL(href);
  }
  const buttons = Object.entries(FORMATS).map(([format, name]) => button(name, problem, () => save(format)));
  return card("Export", el("div.actions", buttons), problem, notes);
}
