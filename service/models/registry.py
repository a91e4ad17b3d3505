"""The record of which model versions exist, and their files."""

import hashlib
import time
import uuid
from dataclasses import dataclass, replace
from typing import Any, Literal

import sqlalchemy as sa

from service.database.idempotency import Receipt
from service.database.queries import read_page, upsert
from service.database.tables import alias_moves, aliases, models, versions
from service.errors import ConflictError, NotFoundError, UnavailableError
from service.models.artifact import Artifact
from service.models.names import DEFAULT_ALIAS, Reference
from service.models.scores import headline_scores
from service.storage.files import Files, model_path

Order = Literal["name", "newest"]


@dataclass(frozen=True)
class Draft:
    """A file that is safely stored but not yet a version."""

    file: str
    sha256: str
    summary: dict[str, Any]


@dataclass(frozen=True)
class Version:
    name: str
    version: int
    job: str | None
    file: str
    sha256: str
    summary: dict[str, Any]
    created_at: float

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.version}"


@dataclass(frozen=True)
class Pointers:
    """What a model's aliases and its bare name mean."""

    aliases: dict[str, int]
    serving: int


class Registry:
    def __init__(self, files: Files) -> None:
        self.database, self._files = files.database, files

    def store(self, artifact: Artifact) -> Draft:
        content, file = artifact.to_bytes(), f"{uuid.uuid4().hex}.joblib"
        with self._files.create(model_path(file)) as out:
            out.write(content)
        summary = artifact.notes.model_dump(include={"data", "request", "tags"}) | {
            "task": artifact.task,
            "n_support": artifact.n_support,
            "scores": headline_scores(artifact.notes.metrics),
        }
        return Draft(file, hashlib.sha256(content).hexdigest(), summary)

    def publish(self, connection: sa.Connection, name: str, job: str | None, draft: Draft) -> str:
        """Give a draft the name's next number, within the transaction that keeps its file."""
        first = {"name": name, "last_version": 1}
        count = upsert(connection, models, first, last_version=models.c.last_version + 1)
        version = Version(name, count.last_version, job, **vars(draft), created_at=time.time())
        connection.execute(versions.insert().values(vars(version)))
        return version.reference

    def add(
        self, name: str, artifact: Artifact, receipt: Receipt, tags: dict[str, str] | None = None
    ) -> str:
        """Store and publish a model that no job made. The tags join those that it came with."""
        notes = artifact.notes.model_copy(update={"tags": artifact.notes.tags | (tags or {})})
        draft = self.store(replace(artifact, notes=notes))
        with self._files.keeping(model_path(draft.file)) as connection:
            receipt(connection, reference := self.publish(connection, name, None, draft))
        return reference

    def load(self, version: Version) -> tuple[Artifact, int]:
        """The artifact, and the size of its file."""
        try:
            with self._files.open(model_path(version.file)) as file:
                content = file.read()
        except FileNotFoundError:
            content = b""
        # The very bytes that were checked are unpickled, so a swap in between changes nothing.
        if hashlib.sha256(content).hexdigest() != version.sha256:
            raise UnavailableError(
                f"The file of model {version.reference} is missing or damaged. "
                "Restore it from a backup, or train the model again.",
                code="damaged_artifact",
            )
        return Artifact.from_bytes(content), len(content)

    def resolve(self, reference: Reference) -> Version:
        query = versions.select().where(versions.c.name == reference.name)
        pinned = sa.select(aliases.c.version).where(
            aliases.c.name == reference.name, aliases.c.alias == (reference.alias or DEFAULT_ALIAS)
        )
        if reference.version is not None:
            query = query.where(versions.c.version == reference.version)
        elif reference.alias is not None:
            query = query.where(versions.c.version == pinned.scalar_subquery())
        else:
            wanted = sa.func.coalesce(pinned.scalar_subquery(), versions.c.version)
            query = query.where(versions.c.version == wanted)
        with self.database.connect() as connection:
            row = connection.execute(query.order_by(versions.c.version.desc()).limit(1)).first()
        if row is None:
            raise not_found(reference)
        return Version(*row)

    def newest_versions(
        self, offset: int, limit: int, search: str = "", order: Order = "name"
    ) -> tuple[int, list[Version]]:
        """The newest version of each model whose name holds `search`, in either case."""
        other = versions.alias()
        newest = sa.select(sa.func.max(other.c.version)).where(other.c.name == versions.c.name)
        query = versions.select().where(versions.c.version == newest.scalar_subquery())
        if search:
            is_match = versions.c.name.icontains(search, autoescape=True)
            # No name has other characters, and PostgreSQL would raise on a NUL.
            query = query.where(is_match if search.isprintable() else sa.false())
        first = sa.func.lower(versions.c.name) if order == "name" else versions.c.created_at.desc()
        return self._page(query.order_by(first, versions.c.name), offset, limit)

    def versions_of(self, name: str, offset: int, limit: int) -> tuple[int, list[Version]]:
        query = versions.select().where(versions.c.name == name)
        total, page = self._page(query.order_by(versions.c.version.desc()), offset, limit)
        if total == 0:
            raise not_found(Reference(name))
        return total, page

    def _page(self, query: sa.Select[Any], offset: int, limit: int) -> tuple[int, list[Version]]:
        with self.database.connect() as connection:
            total, rows = read_page(connection, query, offset, limit)
        return total, [Version(*row) for row in rows]

    def pointers_of(self, found: list[Version]) -> dict[str, Pointers]:
        """For the names of these versions."""
        newest = {version.name: version.version for version in found}  # if since deleted
        pins: dict[str, dict[str, int]] = {name: {} for name in newest}
        highest = (
            sa.select(versions.c.name, sa.func.max(versions.c.version))
            .where(versions.c.name.in_(pins))
            .group_by(versions.c.name)
        )
        with self.database.connect() as connection:
            newest |= dict(connection.execute(highest).all())
            for row in connection.execute(aliases.select().where(aliases.c.name.in_(pins))):
                pins[row.name][row.alias] = row.version
        return {
            name: Pointers(own, own.get(DEFAULT_ALIAS, newest[name])) for name, own in pins.items()
        }

    def delete(self, name: str, version: int | None) -> None:
        """Remove one version that no alias points to, or with None the whole model."""
        statement = versions.delete().where(versions.c.name == name).returning(versions.c.file)
        with self.database.begin() as connection:
            lock_model(connection, name)
            if version is None:
                for table in (aliases, alias_moves):
                    connection.execute(table.delete().where(table.c.name == name))
            else:
                _check_unpinned(connection, name, version)
                statement = statement.where(versions.c.version == version)
            files = connection.execute(statement).scalars().all()
            for file in files:
                self._files.discard(connection, model_path(file))
        if not files:
            raise not_found(Reference(name, version))
        self._files.sweep()


def lock_model(connection: sa.Connection, name: str) -> None:
    """Until the transaction ends, no other adds or deletes a version, or moves an alias."""
    connection.execute(
        models.update().where(models.c.name == name).values(last_version=models.c.last_version)
    )


def _check_unpinned(connection: sa.Connection, name: str, version: int) -> None:
    pins = sa.select(aliases.c.alias).filter_by(name=name, version=version)
    if names := ", ".join(connection.scalars(pins)):
        raise ConflictError(
            f"{Reference(name, version)} has the alias {names}. Move or delete that first.",
            code="version_pinned",
        )


def not_found(reference: Reference) -> NotFoundError:
    text = str(reference)
    return NotFoundError(f"There is no model {text!r}.", {"model": text}, code="model_not_found")
