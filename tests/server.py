"""A real `svm-service serve` process, for tests and benchmarks."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil

COMMAND = Path(sys.executable).with_name("svm-service")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


def plain(fields):
    return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in fields.items()}


def clean_environment(**settings):
    """Names in lower case are settings, and others are variables as they stand."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SVM_", "AWS_"))}
    return inherited | {
        f"SVM_{k.upper()}" if k.islower() else k: str(v) for k, v in settings.items()
    }


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Launcher:
    """A running `svm-service` command, and the processes that it starts."""

    def __init__(self, folder, *arguments, command=COMMAND, **settings):
        self.folder, self.data_dir = Path(folder), Path(folder) / "data"
        self.folder.mkdir(exist_ok=True)
        self.log, self.command = self.folder / "server.log", [command, *arguments]
        self.environment = clean_environment(data_dir=self.data_dir, **settings)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def launch(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, env=self.environment, cwd=self.folder, stdout=log, stderr=log
            )
        return self

    start = launch

    def cli(self, *arguments, status=0, **variables):
        """Run another command with the same settings."""
        result = subprocess.run(
            [self.command[0], *map(str, arguments)],
            env=self.environment | variables,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        return result

    def check_log(self):
        failures = [line for line in self.log.read_text().splitlines() if "Traceback" in line]
        assert not failures, failures[0]

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def workers(self, spare=False):
        found = []
        for child in self.children():
            with suppress(psutil.Error):
                words = child.cmdline()
                if "service.jobs.worker" in words and ("spare" in words) == spare:
                    found.append(child)
        return found

    def kill(self):
        """kill -9 of every process, so that none has the chance to tidy up."""
        if self.process.poll() is not None:
            return
        everyone = [psutil.Process(self.process.pid), *self.children()]
        for action in (psutil.Process.suspend, psutil.Process.kill):
            for process in everyone:
                with suppress(psutil.NoSuchProcess):
                    action(process)
        self.process.wait()


class Server(Launcher):
    def __init__(self, folder, *options, **settings):
        self.port = free_port()
        super().__init__(folder, "serve", "--port", str(self.port), *options, **settings)
        self.url = self.environment["SVM_URL"] = f"http://127.0.0.1:{self.port}"
        # Well short of the five seconds after which the server closes an idle connection.
        limits = httpx.Limits(keepalive_expiry=2)
        self.http = httpx.Client(base_url=self.url, timeout=900, limits=limits, trust_env=False)

    def __exit__(self, *_):
        self.kill()
        self.http.close()

    def start(self):
        self.launch()
        wait_until(self.is_ready, 300)
        return self

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").status_code == 200
        return False

    def use_key(self, key):
        self.http.headers["Authorization"] = f"Bearer {key}"

    def post(self, path, file=None, headers=None, **fields):
        """As JSON, or as a form if there is a file: bytes or a path."""
        fields = plain(fields)
        if file is None:
            return self.http.post(path, content=json.dumps(fields), headers=headers)
        form = {k: v if isinstance(v, str) else json.dumps(v) for k, v in fields.items()}
        upload = (file.name, file.read_bytes()) if isinstance(file, Path) else ("upload", file)
        return self.http.post(path, data=form, files={"file": upload}, headers=headers)

    def get(self, path, **parameters):
        reply = self.http.get(path, params=parameters)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def submit(self, **fields):
        reply = self.post("/train", **fields)
        assert reply.status_code == 202, reply.text
        return reply.headers["Location"]

    def train(self, **fields):
        reply = self.post("/train?wait=800", **fields)
        assert reply.status_code == 200, reply.text
        assert reply.json()["status"] == "succeeded", reply.text
        return reply.json()

    def predict(self, model, **fields):
        reply = self.post("/predict", model=model, **fields)
        assert reply.status_code == 200, reply.text
        return reply.json()
