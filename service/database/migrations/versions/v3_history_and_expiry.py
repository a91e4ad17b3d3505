"""The history of aliases, summaries of jobs, spare workers, and expiry."""

import time

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    _add_alias_moves()
    op.add_column("jobs", sa.Column("summary", sa.JSON))
    op.add_column("jobs", sa.Column("small_size", sa.Integer))
    op.add_column(
        "workers", sa.Column("is_spare", sa.Boolean, nullable=False, server_default=sa.false())
    )
    _add_expiry()
    _copy_scores_to_versions()


def _copy_scores_to_versions() -> None:
    """Lists of versions show them."""
    versions = sa.table("model_versions", sa.column("job"), sa.column("summary", sa.JSON))
    jobs = sa.table("jobs", sa.column("id"), sa.column("report", sa.JSON))
    connection = op.get_bind()
    for job, summary in connection.execute(versions.select()).all():
        report = connection.execute(sa.select(jobs.c.report).where(jobs.c.id == job)).scalar()
        if metrics := (report or {}).get("metrics"):
            names = ["auc", "accuracy", "r2", "rmse", "mae", "novel_share"]
            if len(metrics.get("per_class", ())) > 2:
                names = ["accuracy", "f1_macro"]
            scores = {name: metrics[name] for name in names if isinstance(metrics.get(name), float)}
            change = versions.update().where(versions.c.job == job)
            connection.execute(change.values(summary=summary | {"scores": scores}))


def _add_expiry() -> None:
    """What is stored already counts as new, so that an upgrade takes no job away."""
    op.create_table(
        "expired_jobs",
        sa.Column("status", sa.String(16), primary_key=True),
        sa.Column("n_jobs", sa.BigInteger, nullable=False),
    )
    op.add_column("jobs", sa.Column("kept_since", sa.Double, index=True))
    op.add_column("idempotency_keys", sa.Column("created_at", sa.Double, index=True))
    for statement in (
        "UPDATE jobs SET kept_since = :now, request = '{}' WHERE finished_at IS NOT NULL",
        "UPDATE idempotency_keys SET created_at = :now",
    ):
        op.execute(sa.text(statement).bindparams(now=time.time()))


def _add_alias_moves() -> None:
    op.create_table(
        "alias_moves",
        sa.Column("name", sa.String(64), primary_key=True),
        sa.Column("alias", sa.String(64), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("action", sa.String(16), nullable=False),
        sa.Column("version", sa.Integer),
        sa.Column("previous", sa.Integer),
        sa.Column("key", sa.String(128)),
        sa.Column("moved_at", sa.Double, nullable=False),
    )
