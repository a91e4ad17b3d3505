"""Telling live workers from dead ones, which DBOS leaves to its users."""

import time

import sqlalchemy as sa

from service.database.queries import upsert
from service.database.tables import workers

SECONDS_BETWEEN_BEATS = 1.0
SECONDS_UNTIL_DEAD = 6.0


def beat(database: sa.Engine, worker: str) -> None:
    row = {"id": worker, "beats": 0, "beat_at": time.time()}
    with database.begin() as connection:
        upsert(connection, workers, row, beats=workers.c.beats + 1, beat_at=row["beat_at"])


def declare_dead(database: sa.Engine, worker: str) -> None:
    with database.begin() as connection:
        connection.execute(workers.delete().where(workers.c.id == worker))


def count_beating_since(database: sa.Engine, moment: float) -> int:
    with database.connect() as connection:
        query = sa.select(sa.func.count()).where(workers.c.beat_at >= moment)
        return connection.execute(query).scalar_one()


class Observer:
    """Counts the looks in which a worker made no beat, so no two clocks need agree.

    Time that this process spends paused or cut off from the database counts against nobody.
    """

    def __init__(self, database: sa.Engine) -> None:
        self._database = database
        self._seen: dict[str, tuple[int, int]] = {}

    def living(self) -> set[str]:
        """Call once for each beat."""
        with self._database.connect() as connection:
            rows = connection.execute(sa.select(workers.c.id, workers.c.beats)).all()
        before, self._seen = self._seen, {}
        for worker, beats in rows:
            last_beats, silences = before.get(worker, (None, 0))
            silences = silences + 1 if beats == last_beats else 0
            if silences * SECONDS_BETWEEN_BEATS < SECONDS_UNTIL_DEAD:
                self._seen[worker] = beats, silences
            else:
                declare_dead(self._database, worker)
        return set(self._seen)
