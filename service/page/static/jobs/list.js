// The list of jobs, which keeps itself up to date.

import { button } from "../shared/actions.js";
import { address } from "../shared/address.js";
import { call } from "../shared/api.js";
import { badge, el, fill, link, select, table, title } from "../shared/dom.js";
import { duration, moment } from "../shared/format.js";
import { listing } from "../shared/listing.js";
import { problemBox } from "../shared/messages.js";
import { isOver, STATUSES, statusText } from "./status.js";

const MILLISECONDS_BETWEEN_LOOKS = 2000;

export async function showJobs(view, signal) {
  const problem = problemBox();
  const options = [["", "All jobs"], ...Object.entries(STATUSES)];
  const status = select(options, {
    ariaLabel: "Status",
    value: address().query.get("status") ?? "",
  });
  const query = () => (status.value ? { status: status.value } : {});
  const cancel = (job) =>
    call(`jobs/${job.id}/cancel`, { method: "POST" }).then(() => list.refresh());

  function draw(jobs) {
    const rows = jobs.map((job) => [
      link(`#/jobs/${job.id}`, job.model ?? job.name),
      badge(statusText(job), `.${job.status}`),
      moment(job.created_at),
      timeTaken(job),
      !isOver(job) && button("Cancel", problem, () => cancel(job), ".link"),
    ]);
    const none = el("p", "There are none. ", link("#/train", "Train a model"), ".");
    return rows.length ? table(["Model", "Status", "Sent", "Took", ""], rows, ".records") : none;
  }
  const list = listing({ path: "jobs", key: "jobs", query, draw, signal });
  status.onchange = () => list.refresh();
  fill(
    view,
    el("div.heading", title("Jobs"), el("div", status)),
    el("section.card", problem, list.element),
  );

  async function keepFresh() {
    if (!document.hidden) await list.refresh();
    if (!signal.aborted) setTimeout(keepFresh, MILLISECONDS_BETWEEN_LOOKS);
  }
  await keepFresh();
}

function timeTaken({ started_at, finished_at }) {
  return (
    started_at && finished_at && duration((new Date(finished_at) - new Date(started_at)) / 1000)
  );
}
