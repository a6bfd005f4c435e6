"""Shares the splits among this process and others, on this machine or on a dask cluster."""

import pickle
import queue
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import cloudpickle
import joblib
import torch
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

from qfusion.auditing.design import Split
from qfusion.auditing.fitting import ArmFit, Trial
from qfusion.auditing.preparation import PreparedSplit
from qfusion.auditing.probe import Probe
from qfusion.auditing.settings import Settings
from qfusion.readers.samples import Sample

Task = tuple[Split, list[str]]  # a split, and the arms that it lacks
Finished = tuple[Split, str, ArmFit]

_SECONDS_TO_REPAY = 12  # of work for each further process, which first has to load torch and PennyLane
_MOST_BYTES_TO_COPY = 2**30  # of the data, over all further processes, unless the user asks for them


class Study(NamedTuple):
    """All that any process needs to fit an arm on a split."""

    sample: Sample
    settings: Settings
    probe: Probe

    def fits(self, task: Task) -> Iterator[Finished]:
        split, names = task
        trial = Trial(PreparedSplit(self.sample, split, self.settings), self.probe)
        for name in names:
            yield split, name, trial.fit(name)


@dataclass(frozen=True)
class Workers:
    jobs: int | None  # None for as many as pay
    scheduler: str | None

    def fits(self, study: Study, tasks: list[Task]) -> Iterator[Finished]:
        if self.scheduler is not None and tasks:
            yield from _on_a_cluster(self.scheduler, study, tasks)
            return
        waiting, cores = deque(tasks), max(joblib.cpu_count() // study.probe.threads, 1)
        helpers, packed = (cores if self.jobs == -1 else self.jobs or 1) - 1, b""
        if self.jobs is None and tasks and study.settings.device == "cpu":
            start = time.process_time()
            yield from study.fits(waiting.popleft())
            helpers = min(cores - 1, int((time.process_time() - start) * len(waiting) / _SECONDS_TO_REPAY))
            with suppress(ValueError):  # a model that can't be sent stays here
                packed = _packed(study) if helpers else b""
            helpers = min(helpers, _MOST_BYTES_TO_COPY // len(packed)) if packed else 0
        elif helpers:
            packed = _packed(study)
        yield from _here_and_in_helpers(study, packed, waiting, min(helpers, len(waiting) - 1))


def _here_and_in_helpers(
    study: Study, packed: bytes, waiting: deque[Task], helpers: int
) -> Iterator[Finished]:
    """This process works too, from the start. It takes back a task that fails elsewhere, to meet the error."""
    returned: queue.SimpleQueue[tuple[Task, list[Finished] | None]] = queue.SimpleQueue()
    unfinished = len(waiting)

    def feed(pool: Any) -> None:
        with suppress(Exception):  # the tasks have run out, or the helper has failed
            pool.submit(_load, packed).result()  # so that no task waits for a process that is still starting
            while task := waiting.pop():
                fits = None
                try:
                    fits = pool.submit(_fit_elsewhere, packed, task).result()
                finally:
                    returned.put((task, fits))

    with ExitStack() as on_leaving:
        if helpers > 0:
            pool = ProcessPoolExecutor(helpers)
            on_leaving.callback(pool.shutdown, wait=True, kill_workers=True)
            on_leaving.callback(waiting.clear)
            for _ in range(helpers):
                threading.Thread(target=feed, args=(pool,), daemon=True).start()
        for _ in range(unfinished):
            try:
                task, fits = (waiting.popleft(), None) if returned.empty() else returned.get()
            except IndexError:
                task, fits = returned.get()
            yield from study.fits(task) if fits is None else fits


def _on_a_cluster(address: str, study: Study, tasks: list[Task]) -> Iterator[Finished]:
    from qfusion.runs.cluster import connect

    packed = _packed(study)
    with connect(address) as client:
        from distributed import as_completed

        client.wait_for_workers(1)
        sent = client.scatter(packed, hash=False)
        futures = [client.submit(_fit_elsewhere, sent, task, pure=False) for task in tasks]
        for future in as_completed(futures, loop=client.loop):
            yield from future.result()


def _packed(study: Study) -> bytes:
    try:
        return cloudpickle.dumps(study)
    except Exception as error:  # users' objects refuse in many ways
        raise ValueError(f"The model can't be sent to another process ({error}). Use jobs=1.") from error


@lru_cache(maxsize=1)  # so that a process keeps its traces, and the outputs of frozen parts
def _unpacked(packed: bytes) -> Study:
    return pickle.loads(packed)


def _load(packed: bytes) -> None:
    _unpacked(packed)


# A dask worker may have several threads, and they would share torch's random generator.
_one_fit_at_a_time = threading.Lock()


def _fit_elsewhere(packed: bytes, task: Task) -> list[Finished]:
    with _one_fit_at_a_time, fixed_threads(_unpacked(packed).probe.threads):
        return list(_unpacked(packed).fits(task))


@contextmanager
def fixed_threads(count: int) -> Iterator[None]:
    """The rounding of a sum depends on the thread count, so every process fits with the same."""
    before = torch.get_num_threads()
    try:
        with threadpool_limits(count):
            torch.set_num_threads(count)
            yield
    finally:
        torch.set_num_threads(before)
