#!/usr/bin/env python3
"""Runs suites of epifuse_bench with the peers that are installed, and writes results, a table and charts."""

from __future__ import annotations

import argparse
import importlib.util
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import wait
from dataclasses import replace
from pathlib import Path

import report
from cases import Case
from native import Native
from results import PEERS, Record
from suites import QUICK, SUITES, USUAL, Suite, Target
from torch_pool import Method, TorchPool


def positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="suites:\n" + "\n".join(f"  {name:16}{suite.__doc__}" for name, suite in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("bench", type=Path, help="the epifuse_bench program")
    add("--out", type=Path, default=Path("build/bench"), help="a folder (default: build/bench)")
    add("--quick", action="store_true", help="fewer suites, shorter timings, and no torch.compile")
    add("--suite", action="append", default=[], choices=SUITES, metavar="NAME", help="may be repeated")
    add("--case", action="append", default=[], help="as epifuse_bench takes it; may be repeated")
    add("--seed", type=int, default=1, help="for the suite `seeded` (default: 1)")
    add("--space", choices=["host", "device"], help="default: the backend's own")
    add("--threads", type=positive, default=cores, help="on the host (default: one a core)")
    add("--cache", choices=["hot", "cold"], help="default: the suite's own, and cold for a case")
    add("--variants", help="as epifuse_bench takes it (default: the suite's own)")
    add("--sweep", action="store_true", help="also time every candidate configuration")
    add("--no-torch", action="store_true", help="leave PyTorch out")
    add("--compile", action="store_true", help="torch.compile for every case, on a CPU too")
    add("--jobs", type=positive, default=min(cores, 8), help="processes for torch.compile")
    add("--patience", type=positive, default=120, help="seconds after which a case counts as hung")
    arguments = parser.parse_args()
    if not arguments.bench.is_file() or not os.access(arguments.bench, os.X_OK):
        parser.error(f"{arguments.bench} is not a program")
    return arguments


class Run:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.command = [str(arguments.bench.resolve()), *(["--quick"] if arguments.quick else [])]
        if arguments.space:
            self.command.append(f"--space={arguments.space}")
            self.gpu: bool = arguments.space == "device"
        else:
            probe = Native([*self.command, "--op=small_call", "--variants=empty"], "", arguments.patience)
            probe.finish()
            self.gpu = probe.head.on_device
        # Inherited by epifuse_bench and by PyTorch.
        os.environ["OMP_NUM_THREADS"] = str(arguments.threads)
        if not self.gpu:
            os.environ.setdefault("OMP_PROC_BIND", "spread" if arguments.threads > 1 else "false")
            # glibc keeps what is freed, or PyTorch would pay page faults for each large result.
            os.environ.setdefault("MALLOC_MMAP_MAX_", "0")
            os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(1 << 40))
        self.pool = None
        if not arguments.no_torch and importlib.util.find_spec("torch"):
            self.pool = TorchPool(arguments.jobs)
        elif not arguments.no_torch:
            print(f"PyTorch is left out: {sys.executable} does not have it", file=sys.stderr)

    def suites(self) -> dict[str, Suite]:
        arguments = self.arguments
        names = arguments.suite
        if not names and not arguments.case:
            names = [suite.__name__ for suite in (QUICK if arguments.quick else USUAL)]
        chosen = {name: SUITES[name](Target(self.gpu, arguments.seed, arguments.quick)) for name in names}
        if arguments.case:
            chosen["cases"] = Suite([])
        return {
            name: replace(
                suite,
                cache=arguments.cache or suite.cache,
                variants=arguments.variants or suite.variants,
                compiled=arguments.compile or (suite.compiled and self.gpu and not arguments.quick),
            )
            for name, suite in chosen.items()
        }

    def measure(self, name: str, suite: Suite) -> Iterator[Record]:
        flags = [f"--case={flag}" for flag in [case.flag for case in suite.cases] or self.arguments.case]
        flags += [
            f"--cache={suite.cache}",
            f"--variants={suite.variants}",
            *(["--sweep"] * self.arguments.sweep),
        ]
        native = Native(self.command + flags, name, self.arguments.patience)
        timed: dict[Case, None] = {}
        for record in native:
            if record.microseconds:
                timed[Case(*record.case.split(":"))] = None
            yield record
        if not self.pool or not suite.torch:
            return
        cache_bytes = native.head.cache_bytes if suite.cache == "cold" else 0
        method = Method("cuda" if self.gpu else "cpu", cache_bytes, self.arguments.quick)
        if suite.compiled:
            wait(self.pool.compile(timed, method.device))
        for case in timed:
            for peer in ["eager"] + ["epilogue"] * self.gpu + ["compile"] * suite.compiled:
                if found := self.pool.measure(native.head.machine, name, case, peer, method):
                    yield found


def measure_all(run: Run, path: Path) -> list[Record]:
    records = []
    start = time.monotonic()
    suites = run.suites()
    with path.open("w", buffering=1) as file:
        for number, (name, suite) in enumerate(suites.items(), 1):
            print(f"[{number}/{len(suites)}] {time.monotonic() - start:4.0f} s  {name}", file=sys.stderr)
            for record in run.measure(name, suite):
                records.append(record)
                file.write(record.line())
                if sys.stderr.isatty():
                    print(f"  {record.case} {record.variant}\033[K", end="\r", file=sys.stderr)
            if sys.stderr.isatty():
                print("\033[K", end="", file=sys.stderr)
    print(f"{time.monotonic() - start:.0f} s in all; the results are in {path.parent}", file=sys.stderr)
    return records


def main() -> int:
    arguments = parse_arguments()
    arguments.out.mkdir(parents=True, exist_ok=True)
    run = Run(arguments)
    try:
        records = measure_all(run, arguments.out / "results.jsonl")
    finally:
        if run.pool:
            run.pool.close()
    text = report.tables(records)
    (arguments.out / "table.md").write_text(text)
    print(text, end="")
    if importlib.util.find_spec("matplotlib"):
        report.draw_charts(records, arguments.out)
    else:
        print(f"The charts are left out: {sys.executable} has no matplotlib", file=sys.stderr)
    return 1 if any(record.failed and record.variant not in PEERS for record in records) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, RuntimeError) as error:
        sys.exit(f"run.py: {error}")
