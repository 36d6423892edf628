"""Work for the page: one job at a time, with results in memory for their owner alone."""

import logging
import re
import secrets
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from lineament.errors import InputError, LineamentError
from lineament.networks.downloads import forget_failures
from lineament.progress import listening

_KEPT_SECONDS = 3600
_KEPT_BYTES = 10**9
_MOST_WAITING = 16


@dataclass(frozen=True)
class Answer:
    """What the browser is told, and the files that it may then ask for."""

    content: dict[str, object]
    files: dict[str, bytes]


@dataclass
class Job:
    owner: str
    started: float = field(default_factory=time.monotonic)
    activity: str = "Waiting for another job"
    answer: Answer | None = None
    error: str | None = None

    @property
    def done(self) -> bool:
        return self.answer is not None or self.error is not None


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._lock = threading.Lock()
        self._worker = ThreadPoolExecutor(1)

    def start(
        self, owner: str, uploads: tempfile.TemporaryDirectory[str], work: Callable[[Path], Answer]
    ) -> str:
        """Run `work` on the folder of uploads, which is deleted before the job counts as done."""
        name, job = secrets.token_urlsafe(16), Job(owner)
        with self._lock:
            if sum(not other.done for other in self._jobs.values()) >= _MOST_WAITING:
                raise InputError("the server is busy; try again in a moment")
            self._jobs[name] = job
        self._worker.submit(self._run, job, uploads, work)
        return name

    def find(self, owner: str, name: str) -> Job | None:
        self.forget_old()
        job = self._jobs.get(name)
        return job if job and secrets.compare_digest(job.owner.encode(), owner.encode()) else None

    def forget_old(self) -> None:
        with self._lock:
            held = 0
            for name, job in reversed(list(self._jobs.items())):
                if job.done and (
                    held > _KEPT_BYTES or time.monotonic() - job.started > _KEPT_SECONDS
                ):
                    del self._jobs[name]
                held += sum(map(len, job.answer.files.values())) if job.answer else 0

    def _run(
        self, job: Job, uploads: tempfile.TemporaryDirectory[str], work: Callable[[Path], Answer]
    ) -> None:
        try:
            with uploads, listening(lambda activity, _: setattr(job, "activity", activity)):
                job.activity = "Reading"
                forget_failures()  # The network may be back since the last job.
                answer = work(Path(uploads.name))
            job.answer = answer
        except LineamentError as error:
            job.error = without_folders(str(error), Path(uploads.name))
        except Exception:
            logging.getLogger(__name__).exception("a job failed")
            job.error = "something went wrong; the terminal that runs the page has the details"


def without_folders(text: str, uploads: Path) -> str:
    """A message about uploads names them as the user did."""
    return re.sub(re.escape(str(uploads)) + r"[\\/]\w+[\\/]", "", text)
