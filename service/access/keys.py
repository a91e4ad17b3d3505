"""Making, listing and revoking keys. The database holds only their digests."""

import hashlib
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, get_args

import sqlalchemy as sa
from filelock import FileLock

from service.database.tables import keys
from service.errors import NotFoundError, shown
from service.settings import Settings
from service.storage.folder import Folder

# Each allows all that those before it do.
Scope = Literal["predict", "train", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
KEY_FILE = "api-key"
# How soon a server learns that a key was made or revoked.
SECONDS_BETWEEN_READINGS = 0.25


def digest(secret: bytes) -> str:
    """A fast hash will do, since the keys that are stored are 256 random bits."""
    return hashlib.sha256(secret).hexdigest()


def _new_secret() -> str:
    return f"svm_{secrets.token_urlsafe(32)}"


@dataclass(frozen=True)
class Key:
    id: str
    name: str
    scope: Scope
    sha256: str
    created_at: float
    revoked_at: float | None = None

    @classmethod
    def of(cls, secret: str, name: str, scope: Scope, created_at: float) -> Key:
        sha256 = digest(secret.encode())
        return cls(sha256[:12], name, scope, sha256, created_at)


class KeyStore:
    def __init__(self, database: sa.Engine, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self.file = settings.data_dir / KEY_FILE

    def create(self, name: str, scope: Scope) -> tuple[Key, str]:
        """The key's record, and its secret, which cannot be had again."""
        secret = _new_secret()
        key = Key.of(secret, name, scope, time.time())
        with self._database.begin() as connection:
            connection.execute(keys.insert().values(vars(key)))
        return key, secret

    def stored(self) -> list[Key]:
        with self._database.connect() as connection:
            return [Key(*row) for row in connection.execute(keys.select().order_by("created_at"))]

    def generated(self) -> Key | None:
        """The key in this host's key file."""
        with suppress(FileNotFoundError):
            if secret := self.file.read_text().strip():
                return Key.of(secret, "generated", "admin", self.file.stat().st_mtime)
        return None

    def listed(self) -> list[Key]:
        return list({key.id: key for key in [self.generated(), *self.stored()] if key}.values())

    def generate_if_none(self) -> None:
        with FileLock(self.file.with_name("key.lock")):
            if all(key.revoked_at for key in self.listed()):
                self._write_file(_new_secret())

    def adopt_generated(self, other: KeyStore) -> None:
        """Take over another data folder's key file, unless this one has its own."""
        if other.generated() and not self.generated():
            self._write_file(other.file.read_text().strip())

    def _write_file(self, secret: str) -> None:
        with Folder(self.file.parent).create(KEY_FILE) as file:
            file.write(f"{secret}\n".encode())

    def revoke(self, id_or_name: str) -> list[Key]:
        """Every key in force with that id or name."""
        found = [k for k in self.listed() if id_or_name in (k.id, k.name) and not k.revoked_at]
        if not found:
            raise NotFoundError(f"No key in force has the id or name {shown(id_or_name)}.")
        revoked = [replace(key, revoked_at=time.time()) for key in found]
        with self._database.begin() as connection:
            connection.execute(keys.delete().where(keys.c.id.in_([key.id for key in found])))
            connection.execute(keys.insert(), [vars(key) for key in revoked])
        return revoked
