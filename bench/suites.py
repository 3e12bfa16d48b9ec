"""The named suites. Each is a function of the machine's kind."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass

from cases import Case, cross

IN_CACHE = "64x768"
TRANSCENDENTAL = "elu,tanh,logistic,soft_relu,mish,exp,log,gelu_tanh,gelu_erf,swish,pow"
LAYERS = "gemm_bias_gelu,gemm_layernorm,gemm_reduce"
WIDTHS = [8, 13, 32, 50, 64, 127, 256, 509, 768, 1001, 2048, 4099, 8192, 16381, 32768, 65536]


@dataclass(frozen=True)
class Target:
    gpu: bool
    seed: int
    quick: bool

    @property
    def dtype(self) -> str:
        return "f16" if self.gpu else "f32"


@dataclass(frozen=True)
class Suite:
    # A case's op may be a group.
    cases: list[Case]
    cache: str = "cold"
    variants: str = "default,peers"
    torch: bool = True
    # Whether torch.compile is a peer on a GPU. It takes seconds a case.
    compiled: bool = False


def table(target: Target) -> Suite:
    """The headline cases: in cache on a CPU, past it on a GPU."""
    variants = "default,kokkos,unfused,peers"
    if not target.gpu:
        ops = "bias_gelu,gelu_erf,tanh,exp,logistic,mish,soft_relu,layernorm"
        return Suite(cross(f"{ops},bias_gelu_dropout,bias_dropout_add_layernorm", IN_CACHE), "hot", variants)
    cases = [
        *cross("gemm_layernorm", "1048576x64x64", "f16,f32,f64"),
        *cross("gemm_layernorm", "262144x128x128,131072x256x256,32768x768x768", "f16"),
        *cross("bias_gelu,bias_gelu_dropout,layernorm,layernorm_backward", "32768x768", "f16"),
        *cross("mish,bias_dropout_add_layernorm", "32768x4096", "bf16"),
        *cross("layernorm", "1048576x32,16x1048576"),
        *cross("layernorm", "32768x1001", "f16"),
        *cross("layernorm", "2048x65536", "bf16"),
    ]
    return Suite(cases, variants=variants, compiled=True)


def layers(target: Target) -> Suite:
    """Products with an epilogue, narrow and wide."""
    if not target.gpu:
        shapes = "32768x50x13,16384x64x64,8192x128x128,2048x256x256,512x768x768"
        return Suite(cross(LAYERS, shapes, "f32,f64"))
    cases = [
        *cross("gemm_bias_gelu,gemm_reduce", "1048576x64x64,262144x128x128,32768x768x768", "f16"),
        *cross("gemm_bias_gelu", "131072x256x256,8192x3072x768", "f16"),
        *cross("gemm_bias_gelu", "1048576x64x64", "f32,f64"),
        *cross("gemm_bias_gelu,gemm_layernorm", "1048576x50x13", "f32,f64"),
    ]
    return Suite(cases, compiled=True)


def products(target: Target) -> Suite:
    """Column-major layers, both gradient products, s8, and few rows."""
    rows = 1048576 if target.gpu else 16384
    wide = 32768 if target.gpu else 512
    cases = [
        *cross("gemm_bias_gelu,gemm_layernorm", f"{rows}x50x13,{rows}x64x64", "f64", "left"),
        *cross("gemm_dx", f"{rows}x64x64,{wide}x768x768", target.dtype),
        *cross("gemm_dw", f"64x64x{rows},768x768x{wide}", target.dtype),
        *cross("gemm_dx", f"{rows}x13x50", "f64", "left"),
        *cross("gemm_dw", f"13x50x{rows}", "f64", "left"),
        *cross("gemm_quantized", f"{rows // 4}x128x128,{wide}x768x768", "s8"),
        *cross("gemm_bias_gelu,gemm_layernorm", "128x128x128,16x768x768", target.dtype),
    ]
    return Suite(cases, compiled=True)


def interfaces(target: Target) -> Suite:
    """The same calls through `|`, by name, as a Chain, from C and from Fortran."""
    cases = [
        *cross("bias_gelu,layernorm", "32768x768" if target.gpu else IN_CACHE),
        *cross("gemm_layernorm", "1048576x64x64" if target.gpu else "1024x64x64"),
        *cross("small_call", "1x64"),
    ]
    return Suite(cases, "cold" if target.gpu else "hot", "default,interfaces", torch=False)


def widths(target: Target) -> Suite:
    """Layernorm on 64 MB. Rows come in multiples of 8, so that the width alone makes a case odd."""
    elements = 32 << 20 if target.gpu else 16 << 20
    shapes = ",".join(f"{-(-elements // (8 * width)) * 8}x{width}" for width in WIDTHS)
    return Suite(cross("layernorm", shapes, target.dtype, "right,left"))


def sizes(target: Target) -> Suite:
    """From 64 elements up, by factors of ten."""
    rows = [10**power for power in range(7 if target.gpu else 5 if target.quick else 6)]
    cases = [
        *cross("bias_gelu,layernorm", ",".join(["1x64", *(f"{m}x640" for m in rows)]), target.dtype),
        *cross("gemm_layernorm", ",".join(["1x64x64", *(f"{10 * m}x64x64" for m in rows)]), target.dtype),
    ]
    return Suite(cases)


def growth(target: Target) -> Suite:
    """Each case, and the same with ten times the rows."""
    unit = 4096 if target.gpu else 1024
    cases = []
    for ops, rows, rest in (
        ("bias_gelu_dropout,gelu_backward_dbias,layernorm,layernorm_backward", 8 * unit, "768"),
        ("layernorm", unit // 256, "1048576"),
        ("gemm_layernorm", 64 * unit, "64x64"),
        ("gemm_layernorm", (8 if target.gpu else 1) * unit, "512x512"),
    ):
        cases += cross(ops, f"{rows}x{rest},{10 * rows}x{rest}", target.dtype)
    return Suite(cases, variants="default", torch=False)


def seeded(target: Target) -> Suite:
    """Ops, sizes, types and layouts drawn from --seed."""
    source = random.Random(target.seed)

    def spread(low: int, high: int) -> int:
        return round(float(low * (high / low) ** source.random()))

    families = [
        "relu,exp,tanh,mish,gelu_erf,swish_backward,gelu_tanh_backward",
        "bias_gelu,bias_gelu_dropout,bias_relu_add,dropout,gelu_backward_dbias",
        "layernorm,rmsnorm,layernorm_backward,skip_layernorm,bias_dropout_add_layernorm",
        f"gemm,{LAYERS}",
    ]
    cases = []
    for family in families * 15:
        op = source.choice(family.split(","))
        dtypes = ["f32", "f64", "f16", "bf16"]
        if op.startswith("gemm"):
            n, k = spread(4, 1024), spread(4, 1024)
            most_rows = min(1 << 20, (1 << (35 if target.gpu else 28)) // (n * k))
            shape = f"{spread(1, most_rows)}x{n}x{k}"
            # PyTorch's 16-bit products take minutes on a CPU without instructions for them.
            dtypes = dtypes if target.gpu else dtypes[:2]
        else:
            elements = spread(64, 1 << 28 if target.gpu else 1 << 24)
            columns = spread(2, min(elements, 65536))
            shape = f"{elements // columns}x{columns}"
        layout = source.choice(["right", "right", "left"]) + source.choice(["", "", "", "+pad3", "+mis1"])
        cases.append(Case(op, shape, source.choice(dtypes), layout))
    return Suite(cases)


def on_chip_or_large(target: Target, ops: str, dtypes: str = "") -> Suite:
    """In cache on a CPU, where arithmetic decides; past it on a GPU."""
    cases = cross(ops, "32768x768" if target.gpu else IN_CACHE, dtypes or target.dtype)
    return Suite(cases, "cold" if target.gpu else "hot")


def transcendental(target: Target) -> Suite:
    """The activations that need exp or log, forward and backward."""
    return on_chip_or_large(target, ",".join(f"{op},{op}_backward" for op in TRANSCENDENTAL.split(",")))


def activations(target: Target) -> Suite:
    """Every activation, forward and backward, in four types."""
    return on_chip_or_large(target, "activations,activations_backward", "f32,f64,f16,bf16")


def chains(target: Target) -> Suite:
    """Every element-wise chain."""
    return on_chip_or_large(target, "chains")


def types(target: Target) -> Suite:
    """Five ops in f64, f16 and bf16."""
    return on_chip_or_large(target, "bias_gelu,bias_gelu_dropout,tanh,mish,layernorm", "f64,f16,bf16")


def norms(target: Target) -> Suite:
    """Every norm, on short and on usual rows, in both layouts."""
    shapes = "32768x768,786432x32" if target.gpu else f"{IN_CACHE},1536x32"
    return Suite(cross("norms", shapes, target.dtype, "right,left"), "cold" if target.gpu else "hot")


def memory(target: Target) -> Suite:
    """Element-wise ops and norms past the cache."""
    ops = "relu,exp,bias_gelu,bias_relu_add,layernorm,rmsnorm,skip_layernorm,layernorm_backward"
    return Suite(cross(ops, "32768x768" if target.gpu else "16384x768"))


QUICK = [table, layers, interfaces, sizes]
USUAL = [*QUICK, products, widths, growth, seeded, transcendental, chains, types, norms, memory]
SUITES: dict[str, Callable[[Target], Suite]] = {suite.__name__: suite for suite in (*USUAL, activations)}
