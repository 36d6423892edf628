"""Workers on a Ray cluster whose machines share the files. Ray runs a dead worker's task again."""

import logging
import os
import socket
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lineament.errors import InputError, LineamentError, ModelError, SettingsError
from lineament.pipeline.record import SOFTWARE
from lineament.pipeline.workers import Task

_RETRIES = 5
_TASKS_PER_GPU = 8
_CONNECT_SECONDS = 5
_held: dict[str, Any] = {}
"""In a worker: the models of the run that it serves."""


class Cluster[State]:
    """Joins a running cluster; it never starts one.

    Args:
        address: The head's HOST:PORT, or `auto` for one that was started on this machine.
        make: Builds what tasks are given, once in each worker.
        device: As the settings name it.
    """

    def __init__(self, address: str, make: Callable[[], State], device: str) -> None:
        self._ray = ray = _connect(address)
        resources = ray.cluster_resources()
        gpus = 1 / _TASKS_PER_GPU if device != "cpu" and resources.get("GPU") else 0
        self.width = 3 * max(int(resources.get("CPU", 1)), 1)
        self._remote = ray.remote(num_cpus=1, num_gpus=gpus, max_calls=0, max_retries=_RETRIES)(
            _run
        )
        folders = {k: os.environ.get(k) for k in ("LINEAMENT_MODELS", "LINEAMENT_CACHE")}
        self._run = ray.put((uuid.uuid4().hex, SOFTWARE, Path.cwd(), folders, make))

    def start[Answer](self, task: Task[State, Answer]) -> Callable[[], Answer]:
        pending = self._remote.remote(self._run, task.run)

        def wait() -> Answer:
            errors = self._ray.exceptions
            try:
                answer = self._ray.get(pending)
            except errors.RayTaskError as error:
                raise error.cause from error
            except errors.RayError as error:
                raise InputError(f"the cluster lost every try ({type(error).__name__})") from error
            if isinstance(answer, Exception):
                raise answer
            return answer

        return wait

    def close(self) -> None:
        self._ray.shutdown()


def _connect(address: str) -> Any:
    host, _, port = address.rpartition(":")
    if address != "auto" and not (host and port.isdigit() and "/" not in host):
        raise SettingsError(f"--ray takes a running cluster's HOST:PORT, or auto, not {address!r}")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0")
    if host in ("127.0.0.1", "localhost"):  # Ray would listen on the network in its place.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    try:
        import ray
    except ImportError as error:
        raise SettingsError("--ray needs Ray: install the extra 'ray'") from error
    try:
        if address != "auto":  # Ray itself would try for many minutes.
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:  # Nothing there, another version, or no token.
        cause = " ".join(str(error).split())[:300]
        raise SettingsError(f"could not join a Ray cluster at {address}: {cause}") from error
    return ray


def _run(run: tuple[Any, ...], work: Callable[[Any], Any]) -> Any:
    """In a worker. Errors that a user can cure go back as they are, not in Ray's wrapping."""
    name, software, folder, variables, make = run
    try:
        if name not in _held:
            if software != SOFTWARE:
                raise ModelError(f"a worker has {SOFTWARE}, and this machine {software}")
            if not folder.is_dir():
                raise ModelError(f"a worker cannot see {folder}; the cluster must share the files")
            os.chdir(folder)
            os.environ.update({key: value for key, value in variables.items() if value})
            _held.clear()
            _held[name] = make()
        return work(_held[name])
    except (LineamentError, OSError) as error:
        return error
