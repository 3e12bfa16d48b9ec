"""Runs epifuse_bench. A crash, a device fault or a hang costs one result, and a new process goes on."""

from __future__ import annotations

import json
import subprocess
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from results import FAILED, Record


@dataclass(frozen=True)
class Head:
    """The first line of epifuse_bench --records."""

    machine: str
    on_device: bool
    cache_bytes: int
    names: list[str]


class Native:
    """`patience` is the seconds that one result may take."""

    def __init__(self, command: list[str], suite: str, patience: float) -> None:
        self.command = [*command, "--records"]
        self.suite = suite
        self.patience = patience
        self.start(0)

    def start(self, resume: int) -> None:
        self.process = subprocess.Popen(
            [*self.command, f"--resume={resume}"], stdout=subprocess.PIPE, text=True
        )
        head = self.read(max(self.patience, 60))
        if head is None:
            raise RuntimeError(f"{self.command[0]} ended with status {self.finish()} before its first result")
        self.head = Head(**head)

    def read(self, patience: float = 0) -> dict[str, Any] | None:
        assert self.process.stdout
        watchdog = threading.Timer(patience or self.patience, self.process.kill)
        watchdog.start()
        try:
            # Kokkos and the peers may print too.
            return next((json.loads(line) for line in self.process.stdout if line.startswith("{")), None)
        finally:
            watchdog.cancel()

    def finish(self) -> int:
        if self.process.returncode is None:
            with self.process:
                self.read()
        return self.process.wait()

    def __iter__(self) -> Iterator[Record]:
        names = self.head.names
        for index, name in enumerate(names):
            found = self.read() if self.process.returncode is None else None
            # After a fault that it has reported, the program leaves by itself before the next case.
            if found is None and (self.process.returncode is not None or self.finish() > 0):
                self.start(index)
                found = self.read()
            if found is None:
                found = {"label": f"{FAILED}the process hung or crashed, with status {self.finish()}"}
            *case, variant = name.split("/", 4)
            figures = {key: found.get(key) for key in ("microseconds", "pct_of_copy", "scratch_bytes")}
            yield Record(self.head.machine, self.suite, ":".join(case), variant, found["label"], **figures)
        self.finish()
