"""The record of which model versions exist, and their files."""

import hashlib
import time
import uuid
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from service.database.idempotency import Receipt
from service.database.queries import read_page, upsert
from service.database.tables import aliases, models, versions
from service.errors import ConflictError, NotFoundError, UnavailableError
from service.models.artifact import Artifact
from service.models.names import DEFAULT_ALIAS, Reference
from service.storage.files import Files, model_path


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


class Registry:
    def __init__(self, files: Files) -> None:
        self._database, self._files = files.database, files

    def store(self, artifact: Artifact) -> Draft:
        content, file = artifact.to_bytes(), f"{uuid.uuid4().hex}.joblib"
        with self._files.create(model_path(file)) as out:
            out.write(content)
        summary = {"task": artifact.task, "n_support": len(artifact.model.support)}
        return Draft(file, hashlib.sha256(content).hexdigest(), summary)

    def publish(self, connection: sa.Connection, name: str, job: str | None, draft: Draft) -> str:
        """Give a draft the name's next number, within the transaction that keeps its file."""
        first = {"name": name, "last_version": 1}
        count = upsert(connection, models, first, last_version=models.c.last_version + 1)
        version = Version(name, count.last_version, job, **vars(draft), created_at=time.time())
        connection.execute(versions.insert().values(vars(version)))
        return version.reference

    def add(self, name: str, artifact: Artifact, receipt: Receipt) -> str:
        """Store and publish a model that no job made."""
        draft = self.store(artifact)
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
        with self._database.connect() as connection:
            row = connection.execute(query.order_by(versions.c.version.desc()).limit(1)).first()
        if row is None:
            raise _not_found(reference)
        return Version(*row)

    def newest_versions(self, offset: int, limit: int) -> tuple[int, list[Version]]:
        """Each model's newest version, by name."""
        other = versions.alias()
        newest = sa.select(sa.func.max(other.c.version)).where(other.c.name == versions.c.name)
        query = versions.select().where(versions.c.version == newest.scalar_subquery())
        return self._page(query.order_by(versions.c.name), offset, limit)

    def versions_of(self, name: str, offset: int, limit: int) -> tuple[int, list[Version]]:
        query = versions.select().where(versions.c.name == name)
        total, page = self._page(query.order_by(versions.c.version.desc()), offset, limit)
        if total == 0:
            raise _not_found(Reference(name))
        return total, page

    def _page(self, query: sa.Select[Any], offset: int, limit: int) -> tuple[int, list[Version]]:
        with self._database.connect() as connection:
            total, rows = read_page(connection, query, offset, limit)
        return total, [Version(*row) for row in rows]

    def aliases_of(self, names: list[str]) -> dict[str, dict[str, int]]:
        result: dict[str, dict[str, int]] = {name: {} for name in names}
        with self._database.connect() as connection:
            for row in connection.execute(aliases.select().where(aliases.c.name.in_(names))):
                result[row.name][row.alias] = row.version
        return result

    def set_alias(self, name: str, alias: str, version: int) -> None:
        row = {"name": name, "alias": alias, "version": version}
        try:
            with self._database.begin() as connection:
                upsert(connection, aliases, row, version=version)
        except sa.exc.IntegrityError as error:
            raise _not_found(Reference(name, version)) from error

    def delete_alias(self, name: str, alias: str) -> None:
        statement = aliases.delete().where(aliases.c.name == name, aliases.c.alias == alias)
        with self._database.begin() as connection:
            if connection.execute(statement).rowcount == 0:
                raise _not_found(Reference(name, alias=alias))

    def delete(self, name: str, version: int | None) -> None:
        """Remove one version that no alias points to, or with None the whole model."""
        statement = versions.delete().where(versions.c.name == name).returning(versions.c.file)
        try:
            with self._database.begin() as connection:
                if version is None:
                    connection.execute(aliases.delete().where(aliases.c.name == name))
                else:
                    statement = statement.where(versions.c.version == version)
                files = connection.execute(statement).scalars().all()
                for file in files:
                    self._files.discard(connection, model_path(file))
        except sa.exc.IntegrityError as error:
            pins = self.aliases_of([name])[name]
            names = ", ".join(alias for alias in pins if version in (None, pins[alias]))
            raise ConflictError(
                f"{Reference(name, version)} has the alias {names}. Move or delete that first.",
                code="version_pinned",
            ) from error
        if not files:
            raise _not_found(Reference(name, version))
        self._files.sweep()


def _not_found(reference: Reference) -> NotFoundError:
    text = str(reference)
    message = f"There is no model {text!r}. GET /models lists those that exist."
    return NotFoundError(message, {"model": text}, code="model_not_found")
