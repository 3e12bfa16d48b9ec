#!/usr/bin/env python3
"""Checks the machine code of the HIP kernels for gfx90a and gfx942. It needs LLVM 22's tools, and no GPU.

Give it object files of a HIP build, or code objects from `--cuda-device-only --no-gpu-bundle-output`. It
lists each kernel that misses a target, and fails unless the miss is of a kind that docs/amd.md names:

  wide     each 16-byte pack moves with one global load and one global store
  scratch  no instruction uses scratch memory
  waves    the registers allow 4 waves a SIMD
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ARCHITECTURES = ("gfx90a", "gfx942")
# A SIMD has this many registers for each lane, and deals them out 8 at a time to at most 8 waves.
SIMD_REGISTERS = 512
# The sizes of the values of DataType (core/storage.hpp), from f32 to u8.
TYPE_BYTES = (4, 8, 2, 2, 1, 1, 1, 4, 1, 1)


def llvm(tool: str, *arguments: str | Path, text: str | None = None) -> str:
    command = [f"llvm-{tool}-22", *arguments]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def find(pattern: str, text: str) -> str:
    """The first group of the first match."""
    match = re.search(pattern, text, re.MULTILINE)
    if match is None:
        raise ValueError(f"found no {pattern!r} in {text[:200]!r}")
    return match[1]


@dataclass
class Kernel:
    architecture: str
    # Demangled: it holds the chain and the tile.
    name: str
    registers: int
    scratch_bytes: int
    # How often each instruction appears.
    instructions: Counter[str]

    @property
    def waves(self) -> int:
        return min(8, SIMD_REGISTERS // 8 // max(1, -(-self.registers // 8)))

    @property
    def uses_scratch(self) -> bool:
        """The compiler may set a few bytes aside that it then never touches."""
        prefixes = ("scratch_", "buffer_load", "buffer_store", "s_swappc")
        return self.scratch_bytes > 0 and any(name.startswith(prefixes) for name in self.instructions)

    @property
    def family(self) -> str:
        family = find(r"(\w+)_kernel[<(]", self.name)
        return f"{family}, interpreted" if "InterpretedChain" in self.name else family

    @property
    def tile(self) -> str:
        match = re.search(r"\b(Staged)?Tile<[^>]*>", self.name)
        return match[0].replace("epifuse::detail::", "") if match else ""

    @property
    def element_bytes(self) -> int:
        """The widest that the chain reads or writes; for the interpreter, that of its arithmetic."""
        numbers = {int(number) for number in re.findall(r"DataType\)(\d+)", self.name)}
        widths = [width for number, width in enumerate(TYPE_BYTES) if number in numbers]
        return max(widths, default=8 if "double" in self.tile else 4)

    @property
    def wide_packs(self) -> int:
        """How many 16-byte loads the tile must have."""
        if self.family == "tiled" or self.tile.startswith("Staged"):
            return 1
        match = re.match(r"Tile<\w+, (\d+), (\d+)", self.tile)
        return int(match[2]) if match and int(match[1]) * self.element_bytes >= 16 else 0

    @property
    def wide_stores(self) -> int:
        """A product's sums, which are wider than its results, set the width of the packs that read them."""
        numbers = re.findall(r"DataType\)(\d+)", self.name)
        narrows = bool(numbers) and TYPE_BYTES[int(numbers[-1])] < self.element_bytes
        return 0 if narrows or self.family == "tiled" else self.wide_packs

    def misses(self) -> Iterator[tuple[str, bool]]:
        """Each with whether it is of a known kind."""
        for name, least in (
            ("global_load_dwordx4", self.wide_packs),
            ("global_store_dwordx4", self.wide_stores),
        ):
            if self.instructions[name] < least:
                yield f"{self.instructions[name]} {name} for {least} packs", False
        interpreted = "interpreted" in self.family
        if self.uses_scratch:
            yield f"{self.scratch_bytes} bytes of scratch", interpreted
        if self.waves < 4:
            plain = self.wide_packs > 0 and not self.tile.startswith("Staged")
            # Row kernels that hold two streams, or several rows, come to a little over 128 registers.
            known = (
                interpreted or not plain or self.family == "fused" or (self.family, self.waves) == ("row", 3)
            )
            yield f"{self.waves} waves, with {self.registers} registers", known


def code_objects(path: Path, folder: Path) -> list[Path]:
    if "elf64-amdgpu" in llvm("readobj", path):
        return [path]
    # This writes the GPU's parts beside its input.
    llvm("objdump", "--offloading", shutil.copy(path, folder))
    return sorted(folder.glob("*amdgcn*"))


def kernels_of(code: Path) -> Iterator[Kernel]:
    notes = llvm("readelf", "--notes", code)
    entries = re.findall(r"^  - \..*?^    \.wavefront_size", notes, re.MULTILINE | re.DOTALL)
    architecture = find(r"^amdhsa\.target: .*?(gfx\w+)", notes)
    if not entries or architecture not in ARCHITECTURES:
        return
    parts = re.split(r"^<(\w+)>:$", llvm("objdump", "-d", "--no-leading-addr", code), flags=re.MULTILINE)
    bodies = dict(zip(parts[1::2], parts[2::2], strict=True))
    symbols = [find(r"^    \.name: +(\S+)", entry) for entry in entries]
    names = llvm("cxxfilt", text="\n".join(symbols)).splitlines()
    for entry, symbol, name in zip(entries, symbols, names, strict=True):
        if not name.removeprefix("void ").startswith("epifuse::detail::hip::"):
            continue
        instructions = Counter(re.findall(r"^\s+(\w+)", bodies[symbol], re.MULTILINE))
        registers = int(find(r"\.vgpr_count: +(\d+)", entry))
        scratch = int(find(r"\.private_segment_fixed_size: +(\d+)", entry))
        yield Kernel(architecture, name, registers, scratch, instructions)


def print_table(kernels: list[Kernel]) -> None:
    groups = defaultdict(list)
    for kernel in kernels:
        groups[kernel.architecture, kernel.family].append(kernel)
    print("| Target | Family | Kernels | With 16-byte packs | With scratch | Under 4 waves | Registers |")
    print("|---|---|---|---|---|---|---|")
    for (architecture, family), group in sorted(groups.items()):
        registers = [kernel.registers for kernel in group]
        cells = (
            architecture,
            family,
            len(group),
            sum(kernel.wide_packs > 0 for kernel in group),
            sum(kernel.uses_scratch for kernel in group),
            sum(kernel.waves < 4 for kernel in group),
            f"{min(registers)} to {max(registers)}",
        )
        print("|", " | ".join(map(str, cells)), "|")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("objects", nargs="+", type=Path)
    kernels: list[Kernel] = []
    failed = False
    for path in parser.parse_args().objects:
        try:
            with tempfile.TemporaryDirectory() as folder:
                found = [kernel for code in code_objects(path, Path(folder)) for kernel in kernels_of(code)]
        except (OSError, subprocess.CalledProcessError) as error:
            parser.error(f"cannot read {path} as an object file: {error}")
        for kernel in found:
            for miss, known in kernel.misses():
                label = "known" if known else "FAULT"
                print(f"{label}: {path.name}: {kernel.family} {kernel.tile}: {miss}")
                failed |= not known
        kernels += found
    if not kernels:
        parser.error(f"these files hold no kernel of epifuse for {' or '.join(ARCHITECTURES)}")
    print_table(kernels)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
