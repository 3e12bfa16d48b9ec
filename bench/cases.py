"""One operation at one shape, type and layout, as epifuse_bench names it."""

from __future__ import annotations

import itertools
from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    op: str
    shape: str
    dtype: str
    layout: str  # right or left, then any +padN and +misN

    def __str__(self) -> str:
        return f"{self.op}:{self.shape}:{self.dtype}:{self.layout}"

    @property
    def flag(self) -> str:
        """For epifuse_bench's --case."""
        layout = self.layout.split("+")[0]
        return f"{self.op}:{self.shape}:{self.dtype}:{layout}:{self.modifier('pad')}:{self.modifier('mis')}"

    @property
    def is_product(self) -> bool:
        return self.op.startswith("gemm")

    @property
    def extents(self) -> list[int]:
        """Of the result."""
        return [int(extent) for extent in self.shape.split("x")][: 2 if self.is_product else None]

    @property
    def depth(self) -> int:
        return int(self.shape.split("x")[-1]) if self.is_product else 0

    def modifier(self, prefix: str) -> int:
        return sum(
            int(word.removeprefix(prefix)) for word in self.layout.split("+") if word.startswith(prefix)
        )


def cross(ops: str, shapes: str, dtypes: str = "f32", layouts: str = "right") -> list[Case]:
    """The cross product of lists that are separated by commas."""
    lists = (text.split(",") for text in (ops, shapes, dtypes, layouts))
    return [Case(*fields) for fields in itertools.product(*lists)]
