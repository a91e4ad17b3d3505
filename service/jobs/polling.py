"""Following a job from the API: waiting for its end, and streaming its events."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi.sse import ServerSentEvent

from service.database.connection import OUTAGES
from service.jobs import events
from service.jobs.records import UNFINISHED, Job
from service.jobs.store import JobStore
from service.models.cache import ModelCache


class JobPoller:
    def __init__(self, store: JobStore, models: ModelCache, stopping: threading.Event) -> None:
        self._store, self._models, self._stopping = store, models, stopping

    async def wait_for(self, id: str, seconds: float) -> Job:
        async for job in self._looks(id, seconds):
            latest = job
        return latest

    async def events(self, id: str, after: int) -> AsyncIterator[ServerSentEvent]:
        shown = None
        with suppress(*OUTAGES):  # the stream has begun, so it can only end; clients reconnect
            async for job in self._looks(id, float("inf")):
                for row in await asyncio.to_thread(
                    events.read_after, self._store.database, id, after
                ):
                    after = row.number
                    yield ServerSentEvent(raw_data=row.data, event=row.kind, id=str(after))
                if job != shown:
                    shown = job
                    yield ServerSentEvent(raw_data=job.model_dump_json(), event="job")

    async def _looks(self, id: str, seconds: float) -> AsyncIterator[Job]:
        """The job now, and again and again until it ends, time is up or the server stops."""
        start, job = time.monotonic(), await asyncio.to_thread(self._store.get, id)
        while True:
            if job.status == "succeeded":
                self._models.forget()  # whoever learns of the new version must also be served it
            yield job
            waited = time.monotonic() - start
            if job.status not in UNFINISHED or waited >= seconds or self._stopping.is_set():
                return
            # Looks are frequent at first, and never add more than a twentieth to a longer job.
            await asyncio.sleep(min(0.005 + waited / 20, 0.25, seconds - waited))
            with suppress(*OUTAGES):
                job = await asyncio.to_thread(self._store.get, id)
