"""PyTorch in processes of its own. They compile side by side and are timed one at a time."""

from __future__ import annotations

import importlib
import multiprocessing
import os
from collections.abc import Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass

from cases import Case
from results import FAILED, Record


@dataclass(frozen=True)
class Method:
    device: str
    cache_bytes: int  # 0 for a hot cache
    quick: bool


def call(function: str, *arguments: object) -> float | None:
    """In a worker, so that no other process imports PyTorch."""
    result: float | None = getattr(importlib.import_module("torch_peer"), function)(*arguments)
    return result


def new_worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


class TorchPool:
    def __init__(self, jobs: int) -> None:
        # Otherwise each worker starts a pool of compilers of its own.
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        self.workers = [new_worker() for _ in range(jobs)]
        # The worker that holds each compiled case.
        self.owners: dict[Case, int] = {}

    def submit(self, worker: int, function: str, *arguments: object) -> Future[float | None]:
        try:
            return self.workers[worker].submit(call, function, *arguments)
        except BrokenProcessPool:
            self.workers[worker] = new_worker()
            return self.workers[worker].submit(call, function, *arguments)

    def compile(self, cases: Iterable[Case], device: str) -> list[Future[float | None]]:
        """Starts torch.compile. Wait for the results before any timing; `measure` reports a failure."""
        return [
            self.submit(
                self.owners.setdefault(case, len(self.owners) % len(self.workers)), "prepare", case, device
            )
            for case in cases
        ]

    def measure(self, machine: str, suite: str, case: Case, peer: str, method: Method) -> Record | None:
        """None if the peer has no form of the op."""
        try:
            microseconds = self.submit(self.owners.get(case, 0), "measure", case, method, peer).result()
        except Exception as error:  # One case must not cost the rest their results.
            return Record(machine, suite, str(case), peer, f"{FAILED}{str(error)[:160]!r}")
        return Record(machine, suite, str(case), peer, "", microseconds) if microseconds else None

    def close(self) -> None:
        for worker in self.workers:
            worker.shutdown(cancel_futures=True)
