// Following a job, and showing its model once it has one.

import { call, events } from "./api.js";
import { boundaryPlayer } from "./boundary.js";
import { button, count, el, figure, fill, problemBox, title } from "./dom.js";
import { showModel } from "./model.js";

const isOver = (job) => !["queued", "running"].includes(job.status);

export async function showJob(view, id, signal) {
  const job = await call(`jobs/${id}`, { signal });
  const [status, solver] = [el("strong", { role: "status" }), el("p.quiet")];
  const [bar, problem, stage] = [el("progress", { ariaLabel: "Progress" }), problemBox(), el("div.stack")];
  const cancel = button("Cancel", problem, () => call(`jobs/${id}/cancel`, { method: "POST" }));
  fill(
    view,
    title(`Training ${job.name}`),
    el("div.split", el("div.stack", el("section.card", el("div.heading", status, cancel), bar, solver, problem), stage)),
  );

  let player = null;
  const handlers = {
    plane(plane) {
      player = boundaryPlayer(plane, signal);
      fill(stage, player.element);
    },
    step(step) {
      solver.textContent = `SMO step ${count(step.steps)}, KKT gap ${figure(step.gap)}`;
      player?.add(step);
    },
    job(now) {
      const share = `${Math.round(100 * now.progress)}%`;
      const words = { queued: "Waiting for a worker", running: `Training, ${share}`, succeeded: "Trained" };
      status.textContent = words[now.status] ?? `The job was ${now.error ? "not finished" : now.status}`;
      bar.value = now.progress;
      cancel.hidden = isOver(now);
      problem.textContent = now.error ?? "";
    },
  };
  handlers.job(job);
  follow(id, handlers, problem, signal)
    .then(async (ended) => {
      if (ended?.status !== "succeeded") return;
      const leftOut = Object.entries(ended.left_out).map(([name, why]) => `${name} (${why})`);
      const notes = [...ended.warnings, ...(leftOut.length ? [`Left out: ${leftOut.join(", ")}.`] : [])];
      await showModel(view, ended.model, signal, { notes, live: player?.element });
      view.querySelector("h1").focus();
    })
    .catch((error) => (problem.textContent = error.message));
}

// Resolves to the job as it ended. A broken stream is taken up again where it stopped.
async function follow(id, handlers, problem, signal) {
  let lastId = "0";
  while (!signal.aborted) {
    try {
      for await (const message of events(`jobs/${id}/events`, { headers: { "Last-Event-ID": lastId }, signal })) {
        lastId = message.id ?? lastId;
        handlers[message.event]?.(message.data);
        if (message.event === "job" && isOver(message.data)) return message.data;
      }
    } catch (error) {
      if (error.status < 500) throw error;
      problem.textContent = "The server does not answer. Trying again…";
    }
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}
