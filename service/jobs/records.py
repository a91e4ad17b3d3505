"""What users see of a job."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from service.models.verdict import Verdict

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")
# 1,000 classes make half a million decision functions. The model's metadata has them all.
_MOST_OBJECTIVES = 1000


class JobSummary(BaseModel):
    """Its size does not grow with the classes, the columns or a search."""

    id: str
    name: str
    status: Status
    progress: float = Field(description="An estimate that rises from 0 to 1.")
    model: str | None = Field(None, examples=["xor@1"])
    task: str | None = None
    n_rows: int | None = None
    n_rows_dropped: int | None = Field(None, description="Rows without a target.")
    n_support: int | None = None
    kkt_gap: float | None = None
    metrics: dict[str, Any] | None = None
    tuning: dict[str, Any] | None = None
    positive: Any = None
    threshold: float | None = None
    warnings: list[str] = []
    error: str | None = None
    error_code: str | None = None
    error_details: list[dict[str, Any]] = []
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class Job(JobSummary):
    verdict: Verdict | None = None
    left_out: dict[str, str] = Field({}, description="Columns that were not used, and why.")
    objective: list[float] | None = Field(None, description="For up to 1,000 decision functions.")
    importance: dict[str, float] | None = Field(None, description="Each column's share, of 1.")


def report_columns(report: dict[str, Any]) -> dict[str, Any]:
    """How a report is stored: whole, and summarised for lists."""
    if len(report.get("objective") or ()) > _MOST_OBJECTIVES:
        report = report | {"objective": None}
    return {"report": report, "summary": summarise(report)}


def summarise(report: dict[str, Any]) -> dict[str, Any]:
    summary = {name: report[name] for name in report.keys() & JobSummary.model_fields.keys()}
    for name in ("metrics", "tuning"):
        if figures := summary.get(name):
            summary[name] = {k: v for k, v in figures.items() if not isinstance(v, list)}
    return summary
