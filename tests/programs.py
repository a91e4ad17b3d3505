"""Programs that some tests need: PostgreSQL, PgBouncer, an S3 server, a browser, LIBSVM's tools."""

import logging
import os
import shutil
import subprocess
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.server import free_port, wait_until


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

    def _execute(self, *statements):
        with psycopg.connect(self._url(self._port, "postgres"), autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

    def _url(self, port, name):
        return f"postgresql://svm:hunter2@127.0.0.1:{port}/{name}"

    def new_database(self):
        self._execute(f"CREATE DATABASE {(name := f'd{uuid.uuid4().hex}')}")
        return self._url(self._port, name)

    def set_read_only(self, is_so):
        """For every session, those that are open too."""
        setting = f"ALTER SYSTEM SET default_transaction_read_only = {is_so}"
        self._execute(setting, "SELECT pg_reload_conf()")

    def cut_connections(self):
        others = "FROM pg_stat_activity WHERE datname <> 'postgres'"
        self._execute(f"SELECT pg_terminate_backend(pid) {others}")

    @contextmanager
    def pooled_database(self):
        """A new database behind PgBouncer, which gives each transaction another session."""
        name, port = self.new_database().rpartition("/")[2], free_port()
        settings = Path(self._folder) / f"{name}.ini"
        settings.write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={self._port} user=svm\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 4\n"
            "default_pool_size = 5\n"
        )

        def answers():
            with suppress(psycopg.OperationalError), psycopg.connect(self._url(port, name)):
                return True

        command = [find("pgbouncer", "/usr/sbin"), "--quiet", settings]
        with subprocess.Popen(command, user=self._user) as pooler:
            try:
                wait_until(answers)
                yield self._url(port, name)
            finally:
                pooler.kill()


class S3:
    """Moto's server, with the faults of real ones. It has no bulk delete."""

    def __init__(self):
        from moto.server import DomainDispatcherApplication, create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.is_away, self.seconds_per_upload, self.n_refused = False, 0, 0
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self.endpoint = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def _answer(self, request, start_response):
        if self.is_away or request["QUERY_STRING"].startswith("delete"):
            self.n_refused += 1
            start_response("503 Slow Down" if self.is_away else "501 Not Implemented", [])
            return []
        if request["REQUEST_METHOD"] == "PUT":
            time.sleep(self.seconds_per_upload)
        return self._moto(request, start_response)

    def stop(self):
        self._server.shutdown()
        self._server.server_close()


@contextmanager
def s3_bucket():
    """The settings for a bucket on a local server, a function that lists it, and the server."""
    import boto3

    server = S3()
    # With credentials given, neither library looks for any on the network.
    credentials = {"aws_access_key_id": "id", "aws_secret_access_key": "s"}
    client = boto3.client("s3", "us-east-1", endpoint_url=server.endpoint, **credentials)
    client.create_bucket(Bucket=(name := uuid.uuid4().hex))
    settings = {key.upper(): value for key, value in credentials.items()}
    settings |= {"artifact_url": f"s3://{name}/prefix", "AWS_ENDPOINT_URL": server.endpoint}

    def list_keys():
        pages = client.get_paginator("list_objects_v2").paginate(Bucket=name)
        return sorted(filter(None, pages.search("Contents[].Key")))

    def list_folders():
        return [key.rpartition("/")[0] for key in list_keys()]

    server.list_keys = list_keys
    try:
        yield settings, list_folders, server
    finally:
        server.stop()


def with_own_mounts(script):
    """The start of a command that runs after this script, which alone sees what that mounts."""
    command = [find("unshare"), "--map-root-user", "--mount", "sh", "-ec"]
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        unavailable("needs user namespaces")
    return [*command, f'{script}; exec "$@"', "sh"]
