"""The models that this process has loaded, and what each name meant a moment ago."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from service.database.connection import OUTAGES
from service.errors import NotFoundError, UnavailableError
from service.heavy.process import Context
from service.models.artifact import Artifact
from service.models.names import Reference
from service.models.registry import Registry, Version

# How long a change made by another process can go unnoticed.
_SECONDS_TRUSTED = 0.25
# How long a loaded model waits for a database that does not answer.
_SECONDS_OF_PATIENCE = 0.5
# Scoring keeps rearranged copies of the support vectors beside those from the file.
_MEMORY_PER_FILE_BYTE = 4
_MOST_OTHERS_IN_POOL = 7


@dataclass
class LoadedModel:
    version: Version
    artifact: Artifact
    size: int
    last_used: float = 0.0


class ModelCache:
    """Used from the event loop only. The least recently used models leave first."""

    def __init__(self, registry: Registry, max_bytes: float) -> None:
        self._registry, self._max_bytes = registry, max_bytes
        self._by_file: dict[str, LoadedModel] = {}
        self._loading: dict[str, asyncio.Task[LoadedModel]] = {}
        self._by_reference: dict[str, tuple[LoadedModel, float]] = {}
        self._last_file: dict[str, str] = {}  # by reference, for when the database is away
        # Its own threads, so that a database that hangs leaves those of predictions free.
        self._askers = ThreadPoolExecutor(4)

    async def get(self, reference: str) -> LoadedModel:
        if model := self.get_at_once(reference):
            return model
        now, known = time.monotonic(), self._by_reference
        if reference in known:  # other requests carry on with the old answer while this one asks
            known[reference] = known[reference][0], now + _SECONDS_TRUSTED
        model = await self._look_up(reference)
        if model.version.file in self._by_file:
            # After a `forget` this writes to a dict that is no longer read, as it should.
            known[reference] = model, now + _SECONDS_TRUSTED
        model.last_used = now
        return model

    def get_at_once(self, reference: str) -> LoadedModel | None:
        """Unless the database must be asked first."""
        model, expiry = self._by_reference.get(reference, (None, 0.0))
        if model is None or (now := time.monotonic()) > expiry:
            return None
        model.last_used = now
        return model

    async def version_and_size(self, reference: str) -> tuple[Version, int]:
        """For the pool's processes, so that they serve the same version as the API does."""
        model = await self.get(reference)
        return model.version, model.size

    def forget(self, *, unload: Reference | None = None) -> None:
        """Make the next requests ask the database, after a change that this process knows of."""
        self._by_reference = {}
        if unload is None:
            return
        for file, model in list(self._by_file.items()):
            if model.version.name == unload.name and unload.version in (
                None,
                model.version.version,
            ):
                del self._by_file[file]

    async def _look_up(self, reference: str) -> LoadedModel:
        version = await self._resolve(reference)
        try:
            model = await self._loaded(version)
        except UnavailableError:
            # Its file may be gone because the alias has just moved, and the version was deleted.
            if (again := await self._resolve(reference)) == version:
                raise
            model = await self._loaded(again)
        self._last_file[reference] = self._last_file[model.version.reference] = model.version.file
        return model

    async def _resolve(self, reference: str) -> Version:
        previous = self._by_file.get(self._last_file.get(reference, ""))
        answer = asyncio.get_running_loop().run_in_executor(
            self._askers, self._registry.resolve, Reference.parse(reference)
        )
        try:
            return await asyncio.wait_for(answer, _SECONDS_OF_PATIENCE if previous else None)
        except NotFoundError:
            self._by_reference.pop(reference, None)
            self._last_file.pop(reference, None)
            raise
        except (TimeoutError, *OUTAGES):
            if previous is None:
                raise
            return previous.version

    async def _loaded(self, version: Version) -> LoadedModel:
        if version.file in self._by_file:
            return self._by_file[version.file]
        if version.file not in self._loading:
            self._loading[version.file] = asyncio.create_task(self._load(version))
        return await asyncio.shield(self._loading[version.file])

    async def _load(self, version: Version) -> LoadedModel:
        try:
            model = await asyncio.to_thread(_read, self._registry, version)
        finally:
            del self._loading[version.file]
        used = model.size + sum(other.size for other in self._by_file.values())
        for other in sorted(self._by_file.values(), key=lambda other: other.last_used):
            if used > self._max_bytes:
                used -= self._by_file.pop(other.version.file).size
                for stale in [key for key, (at, _) in self._by_reference.items() if at is other]:
                    del self._by_reference[stale]
        self._by_file[version.file] = model
        self._last_file = {k: file for k, file in self._last_file.items() if file in self._by_file}
        return model


def _read(registry: Registry, version: Version) -> LoadedModel:
    artifact, size = registry.load(version)
    artifact.model.warm_up()
    return LoadedModel(version, artifact, _MEMORY_PER_FILE_BYTE * size, time.monotonic())


_in_this_process: dict[str, LoadedModel] = {}


def load_in_pool(context: Context, reference: str) -> LoadedModel:
    """In one of the pool's processes, which keeps the few that it used last."""
    version: Version = context.resolve(reference)
    model = _in_this_process.pop(version.file, None) or _read(Registry(context.files), version)
    for file in list(_in_this_process)[:-_MOST_OTHERS_IN_POOL]:
        del _in_this_process[file]
    _in_this_process[version.file] = model
    return model
