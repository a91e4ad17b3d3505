// A model's plots, drawn by the server for the width at which they are shown.

import { boundaryPlayer } from "../jobs/boundary.js";
import { latestOnly } from "../shared/actions.js";
import { events, request } from "../shared/api.js";
import { el, fill } from "../shared/dom.js";
import { blobAddress } from "../shared/files.js";
import { problemBox } from "../shared/messages.js";

const PLOTS = {
  decision: "Fit",
  confusion: "Confusion",
  precision_recall: "Precision and recall",
  tuning: "Search",
  convergence: "Convergence",
};
const MOST_FEATURES_FOR_A_PLANE = 100; // which one column of text or embeddings exceeds
const NARROWEST = 280;
const ENLARGED = 1100;

export async function plotCard(model, signal) {
  const stage = el("div.stage");
  const problem = problemBox();
  const player = model.n_features === 2 && model.job && (await replay(model.job, signal));
  const images = new Map();
  const viewSignal = signal;

  async function image(kind, width, signal) {
    const path = `models/${model.reference}/plot?kind=${kind}&format=svg&width=${width}`;
    if (!images.has(path)) {
      const reply = await request(path, { signal });
      images.set(path, blobAddress(await reply.blob(), viewSignal));
    }
    return el("img.plot", { src: images.get(path), alt: `${PLOTS[kind]} plot of ${model.name}` });
  }
  const choose = latestOnly(signal, problem, async (signal, kind) => {
    for (const tab of tabs) tab.ariaPressed = String(tab.value === kind);
    if (kind === "solver") return fill(stage, player.element);
    fill(stage, el("p.quiet", "Drawing…"));
    const width = Math.min(ENLARGED, Math.max(NARROWEST, Math.round(stage.clientWidth)));
    try {
      const picture = await image(kind, width, signal);
      const onclick = () => enlarge(() => image(kind, ENLARGED, signal), signal);
      fill(stage, picture, el("button.link.small", { onclick }, "Enlarge"));
      picture.onclick = onclick;
    } catch (error) {
      if (!signal.aborted) fill(stage);
      throw error;
    }
  });
  const kinds = [
    ...(player ? [["solver", "Solver"]] : []),
    ...model.plots.map((kind) => [kind, PLOTS[kind]]),
  ];
  const tabs = kinds.map(([value, text]) =>
    el("button.small", { value, onclick: () => choose(value) }, text),
  );
  if (!tabs.length) return null;
  // The width is known only once the card is on the screen.
  const placed = new ResizeObserver(() => {
    if (!stage.clientWidth) return;
    placed.disconnect();
    requestAnimationFrame(() => choose(firstKind(model, kinds)));
  });
  placed.observe(stage);
  return el(
    "section.card",
    el("div.actions", { role: "group", ariaLabel: "Plots" }, tabs),
    problem,
    stage,
  );
}

// A projection of many features says less about a classifier than its mistakes do.
function firstKind({ plots, features, n_features }, kinds) {
  const isProjected = features.length > 2 || n_features > MOST_FEATURES_FOR_A_PLANE;
  return isProjected && plots.includes("confusion") ? "confusion" : kinds[0][0];
}

// The solver's steps, which the job keeps for an hour.
async function replay(job, signal) {
  let player = null;
  try {
    for await (const { event, data } of events(`jobs/${job}/events`, { signal })) {
      if (event === "plane") player = boundaryPlayer(data, signal);
      if (event === "step") player?.add(data);
    }
  } catch {
    return null;
  }
  return player;
}

function enlarge(makeImage, signal) {
  const problem = problemBox();
  const frame = el("div.frame", { tabIndex: 0 }, el("p.quiet", "Drawing…"));
  const close = el("button", { onclick: () => dialog.close() }, "Close");
  const dialog = el("dialog.enlarged", { ariaLabel: "Enlarged plot" }, close, problem, frame);
  dialog.onclose = () => dialog.remove();
  document.querySelector("main").append(dialog);
  dialog.showModal();
  latestOnly(signal, problem, async () => fill(frame, await makeImage()))();
}
