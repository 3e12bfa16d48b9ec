"""Share of the ceiling against size or width: a panel for each op and layout, a line for each peer."""

from __future__ import annotations

import math
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from results import Row

# Name, colour and marker. The colours stay apart for readers who are colour-blind.
STYLES = {
    "default": ("epifuse", "#0072b2", "o"),
    "onednn": ("oneDNN", "#d55e00", "s"),
    "cudnn": ("cuDNN", "#d55e00", "s"),
    "eager": ("PyTorch eager", "#777777", "^"),
    "compile": ("torch.compile", "#009e73", "D"),
    "unfused": ("unfused Kokkos", "#cc79a7", "v"),
}


def draw(rows: list[Row], suite: str, machine: str, path: Path) -> None:
    panels: dict[str, list[Row]] = {}
    for row in rows:
        layout = "row-major" if row.case.layout == "right" else "column-major"
        panels.setdefault(f"{row.case.op}, {row.case.dtype}, {layout}", []).append(row)
    figure = Figure(figsize=(9, 3.6))
    legend = {}
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, members) in zip(all_axes, panels.items(), strict=True):
        for variant, (name, colour, marker) in STYLES.items():
            points = sorted(
                (math.prod(row.case.extents) if suite == "sizes" else row.case.extents[-1], share)
                for row in members
                if (share := row.share(variant))
            )
            if points:
                x, y = zip(*points, strict=True)
                (legend[name],) = axes.semilogx(x, y, color=colour, marker=marker, markersize=3.5)
        axes.axhline(100, color="black", linewidth=0.6, linestyle="--")
        axes.set_title(title, fontsize=10)
        axes.set_xlabel("elements" if suite == "sizes" else "elements a row")
        axes.minorticks_off()
        axes.grid(alpha=0.25)
    all_axes[0].set_ylabel("share of a copy's speed, %")
    all_axes[0].set_ylim(bottom=0)
    figure.suptitle(machine, fontsize=10)
    figure.legend(legend.values(), legend.keys(), loc="lower center", ncol=len(legend), frameon=False)
    figure.tight_layout(rect=(0, 0.06, 1, 1))
    # Text stays text, and the file is the same for the same results.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "epifuse"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
