#!/usr/bin/env python3
"""Prints a run's results as Markdown tables, the worst case first; or compares two runs; or draws charts."""

from __future__ import annotations

import argparse
import statistics
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from results import PEERS, Record, Row, load, rows_by_suite


def number(value: float | None, digits: int | None = None) -> str:
    """By default with three significant digits, or all those before the point."""
    if value is None:
        return ""
    return f"{value:.{(value < 1) + (value < 10) + (value < 100) if digits is None else digits}f}"


def markdown(lines: list[list[str]]) -> str:
    """Leaves out the columns that are empty under their heads."""
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    cells = [[text.ljust(width) for text in column] for column, width in zip(columns, widths, strict=True)]
    rows = list(zip(*cells, strict=True))
    rows.insert(1, tuple("-" * width for width in widths))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) + "\n"


def summary(label: str, ratios: Iterable[float | None]) -> str:
    known = [ratio for ratio in ratios if ratio]
    if not known:
        return ""
    mean = statistics.geometric_mean(known)
    return f"- {label}: geometric mean {mean:.2f}, least {min(known):.2f}, over {len(known)} cases\n"


def speed_table(rows: list[Row]) -> str:
    seen = dict.fromkeys(variant for row in rows for variant in row.records if "@" not in variant)
    lines = [["Case", "Configuration", *seen, "Share", "Speed"]]
    for row in sorted(rows, key=lambda row: (row.speed() or float("inf"), row.share() or 0)):
        times = [
            number(row.time(variant)) + "*" * ("differs" in row.records[variant].label)
            if row.time(variant)
            else ""
            for variant in seen
        ]
        configuration = row.records["default"].label if row.time() else ""
        lines.append([str(row.case), configuration, *times, number(row.share(), 0), number(row.speed(), 2)])
    text = markdown(lines)
    for other in (*PEERS, "unfused"):
        text += summary(f"Speed against {other}", (row.speed([other]) for row in rows))
    text += summary("Speed against the best peer", (row.speed() for row in rows))
    for row in rows:
        swept = [f"{variant} {number(row.time(variant))}" for variant in row.records if "@" in variant]
        text += f"- {row.case}: {', '.join(swept)}\n" if swept else ""
    return text


def growth_table(rows: list[Row]) -> str:
    timed = {row.case: row.records["default"] for row in rows if row.time()}
    lines = [["Case", "Time", "At ten times the rows", "Ratio", "Scratch, KB", "At ten times"]]
    for case, small in timed.items():
        large = timed.get(replace(case, shape=case.shape.replace("x", "0x", 1)))
        if large and large.microseconds and small.microseconds:
            times = [small.microseconds, large.microseconds, large.microseconds / small.microseconds]
            scratch = [number((each.scratch_bytes or 0) / 1e3, 0) for each in (small, large)]
            lines.append([str(case), *map(number, times), *scratch])
    return markdown(lines)


def tables(records: list[Record]) -> str:
    text = "Microseconds a call. A star marks a peer's result that is outside the check's tolerance.\n"
    for (machine, suite), rows in rows_by_suite(records).items():
        text += f"\n## {suite}: {machine}\n\n" + (growth_table if suite == "growth" else speed_table)(rows)
    failures = [f"- {each.case} {each.variant}: {each.label}\n" for each in records if each.failed]
    return text + ("\n## Failures\n\n" + "".join(failures) if failures else "")


def comparison(old: list[Record], new: list[Record]) -> str:
    def times(records: list[Record]) -> dict[tuple[str, str, str], float]:
        return {
            (each.suite, each.case, each.variant): each.microseconds for each in records if each.microseconds
        }

    before, after = times(old), times(new)
    speeds = {key: before[key] / after[key] for key in after if key in before}
    if not speeds:
        raise ValueError("the two runs have no case in common")
    ours = sorted((key for key in speeds if key[2] not in PEERS), key=speeds.__getitem__)
    lines = [[*key, number(before[key]), number(after[key]), number(speeds[key], 2)] for key in ours]
    text = markdown([["Suite", "Case", "Variant", "Before", "After", "Speed"], *lines])
    # The peers have not changed, so theirs is the machine's own drift.
    for variant in dict.fromkeys(key[2] for key in speeds):
        text += summary(variant, (speed for key, speed in speeds.items() if key[2] == variant))
    return text


def draw_charts(records: list[Record], folder: Path, prefix: str = "") -> None:
    for (machine, suite), rows in rows_by_suite(records).items():
        if suite in ("sizes", "widths"):
            import charts

            charts.draw(rows, suite, machine, folder / f"{prefix}{suite}.svg")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a results.jsonl from run.py")
    parser.add_argument("--against", type=Path, metavar="OLD", help="compare with this earlier run")
    parser.add_argument("--charts", type=Path, metavar="FOLDER", help="draw the charts there")
    parser.add_argument("--prefix", default="", help="for the charts' names")
    arguments = parser.parse_args()
    records = load(arguments.results)
    if arguments.charts:
        arguments.charts.mkdir(parents=True, exist_ok=True)
        draw_charts(records, arguments.charts, arguments.prefix)
    else:
        print(comparison(load(arguments.against), records) if arguments.against else tables(records), end="")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"report.py: {error}")
