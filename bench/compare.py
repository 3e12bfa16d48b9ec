#!/usr/bin/env python3
"""Runs epifuse_bench and its peers on the same cases, and prints one table, the worst ratio first."""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from suites import SUITES, Case, Suite

PEERS = ("onednn", "eager", "compile", "cublaslt")


@dataclass
class Row:
    case: Case
    cache: str
    microseconds: dict[str, float] = field(default_factory=dict)  # by variant or peer
    configuration: str = ""
    pct_of_copy: float | None = None

    def speedup(self, peers: Iterable[str] = PEERS) -> float | None:
        """The default path's speed over that of the fastest of these peers."""
        times = [self.microseconds[peer] for peer in peers if peer in self.microseconds]
        ours = self.microseconds.get("default")
        return min(times) / ours if times and ours else None


@dataclass
class Report:
    rows: list[Row] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    title: str = ""
    cache_bytes: int = 0

    def read_table(self, text: str, cache: str) -> None:
        """Adds the output of epifuse_bench --table, which, unlike its JSON, goes on after a device fault."""
        rows: dict[Case, Row] = {}
        for line in text.splitlines():
            if head := re.fullmatch(r"# (.*), \w+ cache, last level (\d+) bytes", line):
                self.title, self.cache_bytes = head[1], int(head[2])
            words = line.split()
            if len(words) < 7 or not re.fullmatch(r"\d+(x\d+)+", words[1]) or words[5] == "skipped:":
                continue
            if words[5] == "FAILED:":
                self.problems.append(" ".join(words))
                continue
            case = Case(*words[:4])
            row = rows.setdefault(case, Row(case, cache))
            row.microseconds[words[4]] = float(words[6])
            if words[4] == "default":
                row.configuration = words[5]
                row.pct_of_copy = float(words[8]) if len(words) > 8 else None
        self.rows += rows.values()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path, help="the epifuse_bench program")
    parser.add_argument("--suite", action="append", default=[], choices=SUITES, help="may be repeated")
    parser.add_argument(
        "--case", action="append", default=[], help="as epifuse_bench takes it; may be repeated"
    )
    parser.add_argument("--space", choices=["host", "device"], default="host")
    parser.add_argument("--threads", type=int, default=1, help="on the host (default: 1)")
    parser.add_argument(
        "--cache", choices=["hot", "cold"], help="default: the suite's own, and cold for a case"
    )
    parser.add_argument("--variants", help="as epifuse_bench takes it")
    parser.add_argument("--no-torch", action="store_true", help="leave PyTorch out")
    parser.add_argument(
        "--compile",
        nargs="?",
        const=".",
        metavar="REGEX",
        help="torch.compile too, for op:shape:dtype:layout that match",
    )
    parser.add_argument(
        "--jobs", type=int, default=1, help="processes that run torch.compile ahead of the timing"
    )
    parser.add_argument("--quick", action="store_true", help="a few milliseconds of timing a case")
    parser.add_argument("--json", type=Path, help="also write the results here")
    arguments = parser.parse_args()
    if not arguments.suite and not arguments.case:
        parser.error("give a --suite or a --case")
    if arguments.threads < 1 or arguments.jobs < 1:
        parser.error("--threads and --jobs must be at least 1")
    if not os.access(arguments.bench, os.X_OK):
        parser.error(f"{arguments.bench} is not a program")
    try:
        re.compile(arguments.compile or "")
    except re.error as error:
        parser.error(f"bad --compile: {error}")
    return arguments


def run_bench(arguments: argparse.Namespace, report: Report) -> None:
    large = "32768x768" if arguments.space == "device" else "16384x768"
    cases: dict[str, list[str]] = {}
    for suite in [SUITES[name](large) for name in arguments.suite] + [Suite(arguments.case)]:
        for case in suite.cases:
            cases.setdefault(arguments.cache or suite.cache, []).append(f"--case={case}")
    for cache, flags in cases.items():
        command = [
            str(arguments.bench.resolve()),
            "--table",
            f"--space={arguments.space}",
            f"--cache={cache}",
            *flags,
        ]
        command.append("--quick" if arguments.quick else "--benchmark_min_time=0.1")
        if arguments.variants:
            command.append(f"--variants={arguments.variants}")
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        report.read_table(result.stdout, cache)
        if result.returncode != 0:
            report.problems.append(f"epifuse_bench ended with status {result.returncode}")


def run_torch(arguments: argparse.Namespace, report: Report) -> None:
    try:
        import torch_peer
    except ImportError as error:
        print(f"compare.py: PyTorch is left out: {error}", file=sys.stderr)
        return

    def method(row: Row) -> torch_peer.Method:
        device = "cuda" if arguments.space == "device" else "cpu"
        cache_bytes = report.cache_bytes if row.cache == "cold" else 0
        return torch_peer.Method(device, arguments.threads, cache_bytes, 5 if arguments.quick else 51)

    chosen = [row for row in report.rows if arguments.compile and re.search(arguments.compile, str(row.case))]
    if arguments.jobs > 1 and chosen:
        with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
            for row in chosen:
                pool.submit(torch_peer.precompile, row.case, method(row))
    on_gpu = report.rows if arguments.space == "device" else []
    for peer, rows in (("eager", report.rows), ("cublaslt", on_gpu), ("compile", chosen)):
        for row in rows:
            try:
                if microseconds := torch_peer.measure(row.case, method(row), peer):
                    row.microseconds[peer] = microseconds
            except Exception as error:  # One case must not cost the rest their results.
                print(f"compare.py: {peer} failed on {row.case}: {str(error)[:160]!r}", file=sys.stderr)


def number(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def print_report(report: Report) -> None:
    columns = list(dict.fromkeys(name for row in report.rows for name in row.microseconds))
    lines = [["case", "cache", "configuration", *columns, "%copy", "x best"]]
    for row in sorted(report.rows, key=lambda row: (row.speedup() or float("inf"), row.pct_of_copy or 0)):
        times = [number(row.microseconds.get(name), 2) for name in columns]
        lines.append(
            [
                str(row.case),
                row.cache,
                row.configuration,
                *times,
                number(row.pct_of_copy, 1),
                number(row.speedup(), 2),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print(f"{report.title}; microseconds a call")
    for line in lines:
        cells = zip(line, widths, strict=True)
        print(
            " ".join(
                text.ljust(width) if i < 3 else text.rjust(width) for i, (text, width) in enumerate(cells)
            )
        )
    for label, peers in [*((peer, (peer,)) for peer in PEERS), ("the best peer", PEERS)]:
        if ratios := [ratio for row in report.rows if (ratio := row.speedup(peers))]:
            mean = statistics.geometric_mean(ratios)
            print(f"geometric mean against {label}: {mean:.2f}x over {len(ratios)} cases")
    for problem in report.problems:
        print(problem)


def main() -> int:
    arguments = parse_arguments()
    # Before PyTorch is imported, and inherited by epifuse_bench.
    os.environ["OMP_NUM_THREADS"] = str(arguments.threads)
    # Otherwise each of the --jobs processes starts a pool of compilers of its own.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    report = Report()
    run_bench(arguments, report)
    if report.rows and not arguments.no_torch:
        run_torch(arguments, report)
    print_report(report)
    if arguments.json:
        rows = [vars(row) | {"case": str(row.case)} for row in report.rows]
        arguments.json.write_text(json.dumps(vars(report) | {"rows": rows}, indent=1) + "\n")
    return 1 if report.problems else 0


if __name__ == "__main__":
    sys.exit(main())
