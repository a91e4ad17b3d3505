"""The service's own tables. DBOS keeps its queue beside them. Changes need a migration."""

import sqlalchemy as sa

metadata = sa.MetaData()
DBOS_SCHEMA = "dbos"  # in PostgreSQL

# A row outlives its versions, so that their numbers are never reused.
models = sa.Table(
    "models",
    metadata,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
)

versions = sa.Table(
    "model_versions",
    metadata,
    sa.Column("name", sa.String(64), sa.ForeignKey("models.name"), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("job", sa.String(32), unique=True),
    sa.Column("file", sa.String(128), nullable=False),
    sa.Column("sha256", sa.String(64), nullable=False),
    sa.Column("summary", sa.JSON, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)

aliases = sa.Table(
    "model_aliases",
    metadata,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("alias", sa.String(64), primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.ForeignKeyConstraint(["name", "version"], [versions.c.name, versions.c.version]),
)

# Every move of an alias. A row outlives its version, and a null version is the alias's deletion.
alias_moves = sa.Table(
    "alias_moves",
    metadata,
    sa.Column("name", sa.String(64), primary_key=True),
    sa.Column("alias", sa.String(64), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("action", sa.String(16), nullable=False),
    sa.Column("version", sa.Integer),
    sa.Column("previous", sa.Integer),
    sa.Column("key", sa.String(128)),
    sa.Column("moved_at", sa.Double, nullable=False),
)

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("summary", sa.JSON, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("name", sa.String(64), nullable=False),
    sa.Column("status", sa.String(16), nullable=False, index=True),
    sa.Column("progress", sa.Double, nullable=False),
    # Emptied when the job ends, since it may hold a weight for each row.
    sa.Column("request", sa.JSON, nullable=False),
    sa.Column("report", sa.JSON, nullable=False),
    # Counts every start. Only the worker that holds the latest number may write to the job.
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("crashes", sa.Integer, nullable=False),
    sa.Column("worker", sa.String(32)),
    sa.Column("last_exit", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False, index=True),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    # The report without its long parts. Null until the job has one, and before revision 3.
    sa.Column("summary", sa.JSON(none_as_null=True)),
    # How many numbers a small job trains on. Null for one that is large, or has proved long.
    sa.Column("small_size", sa.Integer),
    # When the job ended, or when the database reached revision 3 if that was later.
    sa.Column("kept_since", sa.Double, index=True),
)

# So that the counts of finished jobs never fall.
expired_jobs = sa.Table(
    "expired_jobs",
    metadata,
    sa.Column("status", sa.String(16), primary_key=True),
    sa.Column("n_jobs", sa.BigInteger, nullable=False),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("beats", sa.BigInteger, nullable=False),
    sa.Column("beat_at", sa.Double, nullable=False),
    sa.Column("is_spare", sa.Boolean, nullable=False, server_default=sa.false()),
)

# A revoked key stays, so that revoking the last one does not open the server.
keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("name", sa.String(64), nullable=False),
    sa.Column("scope", sa.String(16), nullable=False),
    sa.Column("sha256", sa.String(64), nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("revoked_at", sa.Double),
)

idempotency_keys = sa.Table(
    "idempotency_keys",
    metadata,
    sa.Column("key", sa.String(255), primary_key=True),
    sa.Column("fingerprint", sa.String(64), nullable=False),
    sa.Column("made", sa.String(128), nullable=False),
    sa.Column("created_at", sa.Double, index=True),
)

# Files that no row owns, yet or any longer, and when each may be deleted.
loose_files = sa.Table(
    "loose_files",
    metadata,
    sa.Column("path", sa.String(160), primary_key=True),
    sa.Column("due_at", sa.Double, nullable=False),
)

job_events = sa.Table(
    "job_events",
    metadata,
    sa.Column("job", sa.String(32), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("kind", sa.String(16), nullable=False),
    sa.Column("data", sa.Text, nullable=False),
)

# Pieces of a running search that any worker may take. `search` names the file with its rows.
search_parts = sa.Table(
    "search_parts",
    metadata,
    sa.Column("search", sa.String(64), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("job", sa.String(32), nullable=False),
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("points", sa.JSON, nullable=False),
    sa.Column("worker", sa.String(32)),
    sa.Column("scores", sa.JSON),
)
