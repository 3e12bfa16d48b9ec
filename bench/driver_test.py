"""Tests of the driver's recovery and of its reports."""

from __future__ import annotations

import sys
import unittest

import report
from native import Native
from results import Record

# Stands in for epifuse_bench. Its first argument lists the variants, each named for what it does.
STAND_IN = """
import json, os, sys, time
names = ["relu/2x3/f32/right/" + word for word in sys.argv[1].split(",")]
print(json.dumps({"machine": "m", "on_device": False, "cache_bytes": 1, "names": names}), flush=True)
for index in range(int(sys.argv[-1].removeprefix("--resume=")), len(names)):
    if names[index].endswith("crash"):
        os.kill(os.getpid(), 9)
    if names[index].endswith("hang"):
        time.sleep(60)
    if names[index].endswith("fault"):
        print(json.dumps({"label": "FAILED: a fault"}))
        sys.exit(1)
    print("a line from some library")
    print(json.dumps({"label": "fast", "microseconds": index + 1}), flush=True)
"""


def timed(case: str, variant: str, microseconds: float, suite: str = "s") -> Record:
    return Record("m", suite, f"{case}:f32:right", variant, "fast", microseconds, 50, 1000 * microseconds)


def cells(table: str) -> list[list[str]]:
    """Without the heads."""
    lines = [line for line in table.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines[2:]]


class DriverTest(unittest.TestCase):
    def test_a_crash_a_fault_or_a_hang_costs_one_result(self) -> None:
        variants = "crash,good,fault,good,hang,fault,crash,good"
        records = list(Native([sys.executable, "-c", STAND_IN, variants], "s", patience=2))
        self.assertEqual([record.variant for record in records], variants.split(","))
        self.assertEqual([record.microseconds for record in records], [None, 2, None, 4, None, None, None, 8])
        self.assertEqual(
            [record.failed for record in records], [word != "good" for word in variants.split(",")]
        )

    def test_a_program_that_does_not_start_is_an_error(self) -> None:
        with self.assertRaisesRegex(RuntimeError, "status 2"):
            Native([sys.executable, "-c", "raise SystemExit(2)"], "s", patience=2)

    def test_the_worst_speed_against_the_best_peer_comes_first(self) -> None:
        records = [timed("a:2x3", "default", 10), timed("a:2x3", "eager", 80), timed("a:2x3", "unfused", 1)]
        records += [timed("b:2x3", "default", 10), timed("b:2x3", "eager", 90), timed("b:2x3", "onednn", 5)]
        text = report.tables(records)
        self.assertEqual([(row[0][0], row[-1]) for row in cells(text)], [("b", "0.50"), ("a", "8.00")])
        self.assertIn("the best peer: geometric mean 2.00", text)

    def test_growth_pairs_a_case_with_ten_times_its_rows(self) -> None:
        sizes = {"a:2x3": 2, "a:2x30": 5, "a:20x3": 22}
        text = report.tables([timed(case, "default", time, "growth") for case, time in sizes.items()])
        self.assertEqual(cells(text), [["a:2x3:f32:right", "2.00", "22.0", "11.0", "2", "22"]])

    def test_a_comparison_puts_the_worst_change_first(self) -> None:
        old = [timed("a:2x3", "default", 10), timed("b:2x3", "default", 10), timed("c:2x3", "default", 10)]
        new = [timed("a:2x3", "default", 5), timed("b:2x3", "default", 40)]
        found = cells(report.comparison(old, new))
        self.assertEqual([(row[1][0], row[-1]) for row in found], [("b", "0.25"), ("a", "2.00")])
        with self.assertRaisesRegex(ValueError, "no case in common"):
            report.comparison(old[2:], new)


if __name__ == "__main__":
    unittest.main()
