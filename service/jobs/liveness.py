"""Telling live workers from dead ones, which DBOS leaves to its users."""

import time

import sqlalchemy as sa

from service.database.queries import database_time, upsert
from service.database.tables import workers

SECONDS_BETWEEN_BEATS = 1.0
SECONDS_UNTIL_DEAD = 6.0


class Heart:
    def __init__(self, database: sa.Engine, worker: str, is_spare: bool = False) -> None:
        self._database, self._row = database, {"id": worker, "beats": 0, "is_spare": is_spare}
        self.n_beats = 0
        self._last_beat = -SECONDS_UNTIL_DEAD

    def beat(self) -> None:
        now = database_time(self._database)
        with self._database.begin() as connection:
            first = self._row | {"beat_at": now}
            upsert(connection, workers, first, beats=workers.c.beats + 1, beat_at=now)
        self.n_beats += 1
        self._last_beat = time.monotonic()

    @property
    def is_heard(self) -> bool:
        return time.monotonic() - self._last_beat < SECONDS_UNTIL_DEAD


def declare_dead(database: sa.Engine, worker: str) -> None:
    with database.begin() as connection:
        connection.execute(workers.delete().where(workers.c.id == worker))


def count_alive(database: sa.Engine, seconds: float = SECONDS_UNTIL_DEAD) -> int:
    """The workers that have beaten within so many seconds, without the spares."""
    is_alive = workers.c.beat_at >= database_time(database) - seconds
    with database.connect() as connection:
        query = sa.select(sa.func.count()).where(is_alive, ~workers.c.is_spare)
        return connection.execute(query).scalar_one()


class Observer:
    """Measures other workers' silence in this one's own beats, so no two clocks need agree.

    Time that this process spends paused, or unable to write, counts against nobody.
    """

    def __init__(self, database: sa.Engine, heart: Heart) -> None:
        self._database, self._heart = database, heart
        self._heard: dict[tuple[str, int], int] = {}  # at which own beat each count was first seen

    def living(self) -> set[str]:
        now = self._heart.n_beats
        with self._database.connect() as connection:
            rows = connection.execute(sa.select(workers.c.id, workers.c.beats)).all()
        self._heard = {(id, beats): self._heard.get((id, beats), now) for id, beats in rows}
        living = set()
        for (worker, _), since in self._heard.items():
            if (now - since) * SECONDS_BETWEEN_BEATS < SECONDS_UNTIL_DEAD:
                living.add(worker)
            else:
                declare_dead(self._database, worker)
        return living
