"""Programs that some tests need: PostgreSQL, an S3 server, a browser, LIBSVM's tools."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from tests.server import free_port


def unavailable(reason):
    """Skips on a user's machine. CI must have everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def find(program, *folders):
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    return shutil.which(program, path=path) or unavailable(f"needs the program {program}")


class Postgres:
    """A cluster of its own, so that a test may stop it."""

    def __enter__(self):
        self._pg_ctl = find("pg_ctl", *sorted(Path("/usr/lib/postgresql").glob("*/bin")))
        self._folder, self._port = tempfile.mkdtemp(prefix="svm-postgres-"), free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        self._control("init", "-o", "--username svm --auth trust --encoding UTF8 --no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def _control(self, *arguments):
        command = [self._pg_ctl, "--pgdata", f"{self._folder}/data", "--silent", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True)

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder}"
        self._control("start", "--log", f"{self._folder}/log", "-o", options)

    def crash(self):
        self._control("stop", "--mode", "immediate")

    def new_database(self):
        server, name = f"postgresql://svm:hunter2@127.0.0.1:{self._port}", f"d{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"


@contextmanager
def s3_bucket():
    """The settings for a bucket on a local server, a function that lists it, and the server."""
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{port}"
    # With credentials given, neither library looks for any on the network.
    client = boto3.client(
        "s3", "us-east-1", endpoint_url=endpoint, aws_access_key_id="id", aws_secret_access_key="s"
    )
    client.create_bucket(Bucket=(name := uuid.uuid4().hex))
    settings = {
        "artifact_url": f"s3://{name}/prefix",
        "AWS_ACCESS_KEY_ID": "id",
        "AWS_SECRET_ACCESS_KEY": "s",
        "AWS_ENDPOINT_URL": endpoint,
    }

    def list_folders():
        objects = client.list_objects_v2(Bucket=name).get("Contents", [])
        return sorted(item["Key"].rpartition("/")[0] for item in objects)

    try:
        yield settings, list_folders, server
    finally:
        server.stop()
