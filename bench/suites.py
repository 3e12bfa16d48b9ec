"""Cases and named suites for compare.py."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

ITEM_BYTES = {"f16": 2, "bf16": 2, "s8": 1, "f32": 4, "s32": 4, "f64": 8}


@dataclass(frozen=True)
class Case:
    """One row of epifuse_bench's table, without its variant."""

    op: str
    shape: str
    dtype: str
    layout: str  # as the table prints it: right or left, then any +padN and +misN

    def __str__(self) -> str:
        return f"{self.op}:{self.shape}:{self.dtype}:{self.layout}"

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


@dataclass(frozen=True)
class Suite:
    """Values for epifuse_bench's --case, and the state of the cache that they are meant for."""

    cases: list[str]
    cache: str = "cold"


TRANSCENDENTAL = [
    "elu",
    "tanh",
    "logistic",
    "soft_relu",
    "mish",
    "exp",
    "log",
    "gelu_tanh",
    "gelu_erf",
    "swish",
    "pow",
]
WIDTHS = [8, 13, 16, 32, 50, 64, 127, 256, 509, 768, 1001, 2048, 4096, 4099, 8192, 16381, 32768, 65521, 65536]
IN_CACHE = "64x768"


def gpu_table(_large: str) -> Suite:
    return Suite(
        [
            "bias_gelu,bias_gelu_dropout,layernorm,layernorm_backward:32768x768:f16",
            "mish,bias_dropout_add_layernorm:32768x4096:bf16",
            "layernorm:1048576x32,16x1048576:f32",
            "layernorm:32768x1001:f16",
            "layernorm:2048x65536:bf16",
            *gpu_products(_large).cases,
        ]
    )


def gpu_products(_large: str) -> Suite:
    return Suite(
        [
            "gemm_layernorm:1048576x64x64:f16,f32,f64",
            "gemm_layernorm:262144x128x128,131072x256x256,32768x768x768:f16",
        ]
    )


def cpu_products(_large: str) -> Suite:
    ops = "gemm_bias_gelu,gemm_layernorm,gemm_reduce"
    return Suite([f"{ops}:32768x50x13,16384x64x64,8192x128x128,2048x256x256,512x768x768:f32,f64"])


def cpu_table(_large: str) -> Suite:
    ops = "bias_gelu,gelu_erf,tanh,exp,logistic,mish,soft_relu,layernorm,bias_dropout_add_layernorm"
    return Suite([f"{ops},bias_gelu_dropout:{IN_CACHE}:f32"], "hot")


def cpu_transcendental(_large: str) -> Suite:
    return Suite([f"{op},{op}_backward:{IN_CACHE}:f32" for op in TRANSCENDENTAL], "hot")


def cpu_norms(_large: str) -> Suite:
    return Suite([f"norms:{IN_CACHE},1536x32:f32:right,left"], "hot")


def cpu_chains(_large: str) -> Suite:
    return Suite([f"chains:{IN_CACHE}:f32"], "hot")


def cpu_types(_large: str) -> Suite:
    return Suite([f"bias_gelu,bias_gelu_dropout,tanh,mish,layernorm:{IN_CACHE}:f64,f16,bf16"], "hot")


def cpu_memory(large: str) -> Suite:
    return Suite([f"relu,exp,bias_gelu,bias_relu_add,layernorm,rmsnorm,layernorm_backward:{large}:f32"])


def activations(large: str) -> Suite:
    return Suite([f"activations,activations_backward:{large}:f32,f16,bf16,f64"])


def chains(large: str) -> Suite:
    """Each chain in the types for which a GPU build has a compiled kernel."""
    return Suite(
        [
            f"bias_gelu,functor_gelu:{large}:f16,f32",
            f"bias_gelu_dropout,dropout,bias_relu_add,gelu_backward_dbias:{large}:f16",
            f"postops:{large}:f32,s32",
            f"postops_no_dropout:{large}:f32",
            f"bias_gelu_mx:{large}:bf16",
            f"gelu_with_derivative:{large}:f64",
        ]
    )


def norm_widths(_large: str) -> Suite:
    """Inputs of at least 64 MB. Rows come in multiples of 8, so that the width alone makes a case odd."""
    return Suite(
        [
            f"layernorm:{-(-(64 << 20) // (8 * width * ITEM_BYTES[dtype])) * 8}x{width}:{dtype}:right,left"
            for dtype in ("f16", "f32")
            for width in WIDTHS
        ]
    )


# Each takes the shape that counts as large on the machine.
SUITES: dict[str, Callable[[str], Suite]] = {
    suite.__name__: suite
    for suite in (
        gpu_table,
        gpu_products,
        cpu_products,
        cpu_table,
        cpu_transcendental,
        cpu_norms,
        cpu_chains,
        cpu_types,
        cpu_memory,
        activations,
        chains,
        norm_widths,
    )
}
