"""Shares the splits among this process and others, on this machine or on a dask cluster."""

import pickle
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import NamedTuple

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


def run_tasks(study: Study, tasks: list[Task]) -> Iterator[Finished]:
    """Each fit as it ends, from as many processes as the settings ask for, or as repay their start."""
    settings, cores = study.settings, max(joblib.cpu_count() // study.probe.threads, 1)
    if settings.scheduler is not None:
        yield from _on_a_cluster(settings.scheduler, study, tasks)
        return
    helpers = (cores if settings.jobs == -1 else settings.jobs or 1) - 1
    # A training function may keep its checkpoint in a file, which two fits at once would mix up.
    if settings.jobs is None and settings.device == "cpu" and settings.train is None:
        start, (first, *tasks) = time.process_time(), tasks
        yield from study.fits(first)
        worth_starting = min(cores - 1, int((time.process_time() - start) * len(tasks) / _SECONDS_TO_REPAY))
        with suppress(ValueError):  # a model that can't be sent stays here
            helpers = worth_starting and min(worth_starting, _MOST_BYTES_TO_COPY // len(_packed(study)))
    if helpers and len(tasks) > 1:
        yield from _here_and_in_helpers(study, tasks, min(helpers, len(tasks) - 1))
    else:
        yield from (fit for task in tasks for fit in study.fits(task))


def _here_and_in_helpers(study: Study, tasks: list[Task], helpers: int) -> Iterator[Finished]:
    """Helpers take tasks from one end, and this process from the other. It repeats any that they fail."""
    packed, processes, threads = _packed(study), ProcessPoolExecutor(helpers), ThreadPoolExecutor(helpers)

    def hand_over(task: Task) -> list[Finished]:  # in a thread, since a pool of processes would hoard tasks
        return processes.submit(_fit_elsewhere, packed, task).result()

    waiting = {threads.submit(hand_over, task): task for task in reversed(tasks)}
    try:
        while waiting:
            future = next((each for each in waiting if each.done()), next(reversed(waiting)))
            task = waiting.pop(future)
            yield from study.fits(task) if future.cancel() or future.exception() else future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        processes.shutdown(kill_workers=bool(waiting))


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


_unpacked = lru_cache(maxsize=1)(pickle.loads)  # so that a process keeps its traces and its frozen outputs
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
