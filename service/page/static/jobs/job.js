// Following a job, and moving on to its model once it has one.

import { button } from "../shared/actions.js";
import { call, events } from "../shared/api.js";
import { el, fill, note, title } from "../shared/dom.js";
import { problemBox, showProblem } from "../shared/messages.js";
import { trainAgainButton } from "../train/again.js";
import { boundaryPlayer } from "./boundary.js";
import { isOver, statusText } from "./status.js";

export async function showJob(view, id, signal) {
  const path = `jobs/${encodeURIComponent(id)}`;
  const job = await call(path, { signal });
  const heading = title();
  const status = el("strong", { role: "status" });
  const bar = el("progress", { ariaLabel: "Progress" });
  const mayLeave = note("You can close this page. The job goes on, and is listed under Jobs.");
  const problem = problemBox();
  const stage = el("div.stack");
  const cancel = button("Cancel", problem, () => call(`${path}/cancel`, { method: "POST" }));
  const again = trainAgainButton({ job: id, name: job.name }, ".primary");
  const top = el("div.heading", status, cancel, again);
  fill(
    view,
    heading,
    el("div.narrow.stack", el("section.card", top, bar, mayLeave, problem), stage),
  );

  function showState(now) {
    // Replacing the address lets Back lead to the draft.
    if (now.model) location.replace(`#/models/${now.model}`);
    const ended = { failed: "could not be trained", cancelled: "was cancelled" }[now.status];
    heading.textContent = ended ? `${now.name} ${ended}` : `Training ${now.name}`;
    status.textContent = statusText(now);
    bar.value = now.progress;
    for (const part of [cancel, bar, mayLeave]) part.hidden = isOver(now);
    again.hidden = !ended;
    if (ended) fill(stage);
    fill(problem);
    const { error: message, error_code: code, error_details: details } = now;
    if (message) showProblem(problem, { message, code, details });
  }
  let player = null;
  const handlers = {
    job: showState,
    step: (step) => player?.add(step),
    plane(plane) {
      player = boundaryPlayer(plane, signal);
      fill(stage, player && el("section.card", player.element));
    },
  };
  showState(job);
  if (!isOver(job)) follow(path, handlers, problem, signal);
}

// A broken stream is taken up again where it stopped.
async function follow(path, handlers, problem, signal) {
  const headers = { "Last-Event-ID": "0" };
  while (!signal.aborted) {
    try {
      for await (const { event, id, data } of events(`${path}/events`, { headers, signal })) {
        if (id) headers["Last-Event-ID"] = id;
        handlers[event]?.(data);
        if (event === "job" && isOver(data)) return;
      }
    } catch (error) {
      if (error.status < 500) return showProblem(problem, error);
      if (!signal.aborted) fill(problem, "The server does not answer. Trying again…");
    }
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}
