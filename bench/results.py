"""The results of a run. Its file has one JSON object a line, so it stays valid if the run is cut short."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from cases import Case

PEERS = ("onednn", "cublaslt", "cudnn", "eager", "compile", "epilogue")
FAILED = "FAILED: "


@dataclass(frozen=True)
class Record:
    """One variant or peer on one case."""

    machine: str
    suite: str
    case: str
    variant: str
    # The configuration that ran, or why there is no time.
    label: str = ""
    microseconds: float | None = None
    pct_of_copy: float | None = None
    scratch_bytes: float | None = None

    def line(self) -> str:
        return json.dumps({key: value for key, value in asdict(self).items() if value is not None}) + "\n"

    @property
    def failed(self) -> bool:
        return self.label.startswith(FAILED)


def load(path: Path) -> list[Record]:
    try:
        return [Record(**json.loads(line)) for line in path.read_text().splitlines()]
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a file of results: {error}") from error


@dataclass
class Row:
    """The timed records of one case, by variant."""

    case: Case
    records: dict[str, Record] = field(default_factory=dict)

    def time(self, variant: str = "default") -> float | None:
        return self.records[variant].microseconds if variant in self.records else None

    def speed(self, others: Iterable[str] = PEERS) -> float | None:
        """The default path's speed over that of the fastest of these."""
        times = [time for other in others if (time := self.time(other))]
        ours = self.time()
        return min(times) / ours if times and ours else None

    def share(self, variant: str = "default") -> float | None:
        """Of the ceiling that was measured beside the default path, in percent."""
        speed = self.speed([variant])
        share = self.records["default"].pct_of_copy if speed else None
        return share / speed if share and speed else None


def rows_by_suite(records: Iterable[Record]) -> dict[tuple[str, str], list[Row]]:
    """By machine and suite. A later record replaces an earlier one of the same case and variant."""
    suites: dict[tuple[str, str], dict[str, Row]] = {}
    for record in records:
        if record.microseconds is not None:
            rows = suites.setdefault((record.machine, record.suite), {})
            rows.setdefault(record.case, Row(Case(*record.case.split(":")))).records[record.variant] = record
    return {key: list(rows.values()) for key, rows in suites.items()}
