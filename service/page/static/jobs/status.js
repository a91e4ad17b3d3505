// A job's state, in words.

export const STATUSES = {
  queued: "Waiting",
  running: "Training",
  succeeded: "Trained",
  failed: "Failed",
  cancelled: "Cancelled",
};

export const isOver = (job) => !["queued", "running"].includes(job.status);

export const statusText = ({ status, progress }) =>
  STATUSES[status] + (status === "running" ? `, ${Math.round(100 * progress)}%` : "");
