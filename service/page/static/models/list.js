// The list of models, with search and sort.

import { address } from "../shared/address.js";
import { badge, el, fill, link, select, table, title } from "../shared/dom.js";
import { moment } from "../shared/format.js";
import { can } from "../shared/key.js";
import { listing } from "../shared/listing.js";
import { headlineScore } from "./metrics.js";

const ORDERS = [
  ["", "By name"],
  ["newest", "Newest first"],
];

export async function showModels(view, signal) {
  const given = address().query;
  const search = el("input", {
    type: "search",
    ariaLabel: "Search",
    placeholder: "Search",
    value: given.get("search"),
  });
  const order = select(ORDERS, { ariaLabel: "Sort", value: given.get("sort") ?? "" });
  const query = () => ({
    ...(search.value.trim() && { search: search.value.trim() }),
    ...(order.value && { sort: order.value }),
  });
  function draw(models) {
    if (models.length)
      return table(
        ["Name", "Predicts", "Newest score", "Version", "Trained"],
        models.map(row),
        ".records",
      );
    if (query().search) return el("p", "No model has that in its name.");
    return el("p", "There are none yet. ", can("train") && link("#/train", "Train one"));
  }
  const list = listing({ path: "models", key: "models", query, draw, signal });
  const tools = el("div.fields", { oninput: () => list.refresh() }, search, order);
  fill(
    view,
    el("div.heading.with-tools", title("Models"), tools),
    el("section.card", list.element),
  );
  await list.refresh();
}

function row(model) {
  const { name, task, version, serves, serving } = model;
  return [
    link(`#/models/${name}`, name),
    task === "novelty" ? "unusual rows" : (model.data?.target ?? task),
    headlineScore(model),
    [String(version), !serves && [" ", badge(`${serving} serves`)]],
    moment(model.created_at),
  ];
}
