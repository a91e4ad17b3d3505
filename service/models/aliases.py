"""Moving aliases, and remembering each move so that it can be undone."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from service.database.queries import upsert
from service.database.tables import alias_moves, aliases, versions
from service.errors import ConflictError
from service.models.names import DEFAULT_ALIAS, Reference
from service.models.registry import lock_model, not_found

Action = Literal["create", "promote", "rollback", "delete"]


class Move(BaseModel):
    number: int
    action: Action
    version: int | None = Field(description="Null if the alias was deleted.")
    previous: int | None = Field(description="The version that it meant until then.")
    key: str | None = Field(description="The name of the key that moved it, if there are keys.")
    moved_at: datetime


class Moved(BaseModel):
    name: str
    alias: str
    version: int
    previous: int | None


@dataclass(frozen=True)
class _Alias:
    """One alias, as a transaction sees it."""

    connection: sa.Connection
    name: str
    alias: str
    pinned: int | None
    existing: Sequence[int]  # the model's versions, rising

    @classmethod
    def read(cls, connection: sa.Connection, name: str, alias: str) -> _Alias:
        pinned = sa.select(aliases.c.version).filter_by(name=name, alias=alias)
        numbers = sa.select(versions.c.version).filter_by(name=name).order_by(versions.c.version)
        if not (existing := connection.scalars(numbers).all()):
            raise not_found(Reference(name))
        return cls(connection, name, alias, connection.scalar(pinned), existing)

    @property
    def current(self) -> int | None:
        """Until the default alias is set, the newest version serves in its place."""
        if self.pinned is None and self.alias == DEFAULT_ALIAS:
            return self.existing[-1]
        return self.pinned

    def moves(self) -> Sequence[Any]:
        query = alias_moves.select().filter_by(name=self.name, alias=self.alias)
        return self.connection.execute(query.order_by(alias_moves.c.number)).all()

    def earlier(self) -> int | None:
        """Where a rollback leads. Each one undoes a promotion, so the next goes further back."""
        moves, undone_to = self.moves(), list[int]()
        for move in moves:
            if move.action == "delete":
                undone_to.clear()
            elif move.action == "rollback":
                del undone_to[-1:]
            elif move.previous not in (None, move.version):
                undone_to.append(move.previous)
        if undone_to:
            return undone_to[-1]
        # Before the default alias was set, each version served in turn. But an alias that is
        # older than its history may have pointed anywhere.
        is_known = self.pinned is None or any(
            move.action == "create" or (move.action, move.number) == ("rollback", 1)
            for move in moves
        )
        if self.alias != DEFAULT_ALIAS or not is_known:
            return None
        return max((v for v in self.existing if v < (self.current or 0)), default=None)

    def check(self, expected: int | None) -> None:
        if expected not in (None, self.current):
            now = "is not set" if self.current is None else f"means version {self.current}"
            raise ConflictError(
                f"{self.name}@{self.alias} now {now}, and not version {expected}. "
                "Nothing was changed.",
                {"version": self.current},
                code="alias_moved",
            )

    def move(self, action: Action, version: int | None, key: str | None) -> None:
        own = {"name": self.name, "alias": self.alias}
        if version is None:
            self.connection.execute(aliases.delete().filter_by(**own))
        else:
            upsert(self.connection, aliases, own | {"version": version}, version=version)
        last = sa.select(sa.func.max(alias_moves.c.number)).filter_by(**own)
        self.connection.execute(
            alias_moves.insert().values(
                **own,
                number=(self.connection.scalar(last) or 0) + 1,
                action=action,
                version=version,
                previous=self.current,
                key=key,
                moved_at=time.time(),
            )
        )


class Aliases:
    """`key` names who asks. With `expected`, nothing moves unless the alias means that version."""

    def __init__(self, database: sa.Engine) -> None:
        self._database = database

    @contextmanager
    def _locked(self, name: str, alias: str) -> Iterator[_Alias]:
        with self._database.begin() as connection:
            lock_model(connection, name)
            yield _Alias.read(connection, name, alias)

    def promote(
        self, name: str, alias: str, version: int, key: str | None, expected: int | None = None
    ) -> Moved:
        with self._locked(name, alias) as found:
            if version not in found.existing:
                raise not_found(Reference(name, version))
            found.check(expected)
            if version != found.pinned:
                found.move("create" if found.pinned is None else "promote", version, key)
        return Moved(name=name, alias=alias, version=version, previous=found.current)

    def roll_back(
        self, name: str, alias: str, key: str | None, expected: int | None = None
    ) -> Moved:
        with self._locked(name, alias) as found:
            if found.current is None:
                raise not_found(Reference(name, alias=alias))
            found.check(expected)
            if (version := found.earlier()) is None:
                raise ConflictError(
                    f"No version is known to have been {name}@{alias} before version "
                    f"{found.current}. Promote the version that you want.",
                    code="nothing_to_roll_back",
                )
            if version not in found.existing:
                raise ConflictError(
                    f"{name}@{alias} was version {version} before, which has been deleted. "
                    "Promote the version that you want.",
                    {"version": version},
                    code="version_deleted",
                )
            found.move("rollback", version, key)
        return Moved(name=name, alias=alias, version=version, previous=found.current)

    def delete(self, name: str, alias: str, key: str | None) -> None:
        with self._locked(name, alias) as found:
            if found.pinned is None:
                raise not_found(Reference(name, alias=alias))
            found.move("delete", None, key)

    def history(self, name: str, alias: str) -> tuple[list[Move], int | None]:
        """The moves, newest first, and the version that a rollback would lead to."""
        with self._database.connect() as connection:
            found = _Alias.read(connection, name, alias)
            moves, earlier = found.moves(), found.earlier()
        newest_first = [Move(**move._asdict()) for move in reversed(moves)]
        return newest_first, earlier if earlier in found.existing else None
