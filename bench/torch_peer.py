"""Times PyTorch by epifuse_bench's method: rotating random inputs, batches of a millisecond, the median."""

from __future__ import annotations

import inspect
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from suites import Case
from torch import Tensor
from torch_ops import OPERATIONS, WITH_EPILOGUE, Function

TYPES = {"f32": torch.float32, "f64": torch.float64, "f16": torch.float16, "bf16": torch.bfloat16}
CACHE_MULTIPLE = 4
MOST_SETS = 2048
BATCH_SECONDS = 1e-3

# True f32 products, as epifuse's are by default.
torch.set_float32_matmul_precision("highest")

# Repeats a batch that many times, and returns the seconds that each repeat took.
Replay = Callable[[int], list[float]]


@dataclass(frozen=True)
class Method:
    device: str
    threads: int
    cache_bytes: int  # 0 for a hot cache
    samples: int


def make_matrix(case: Case, dtype: torch.dtype, low: float, high: float, device: str) -> Tensor:
    *leading, columns = case.extents
    pad, shift = case.modifier("pad"), case.modifier("mis")
    right = case.layout.startswith("right")
    lines, length = (math.prod(leading), columns) if right else (columns, math.prod(leading))
    flat = torch.empty(lines * (length + pad) + shift, dtype=dtype, device=device)
    flat = flat.uniform_(low, high) if dtype.is_floating_point else flat.random_(int(low), int(high))
    matrix = flat[shift:].view(lines, length + pad)[:, :length]
    if right:
        return matrix.unflatten(0, leading)
    return matrix.unflatten(1, leading[::-1]).permute(*range(len(leading), -1, -1))


def make_factor(name: str, case: Case, device: str) -> Tensor:
    """`a` or `w` of a product. The gradients have one of them as the transpose of a stored matrix."""
    rows, columns = case.extents
    extents = (rows, case.depth) if name == "a" else (case.depth, columns)
    transposed = case.op == ("gemm_dw" if name == "a" else "gemm_dx")
    stored = replace(case, op="", shape="x".join(map(str, extents[::-1] if transposed else extents)))
    bound = 128 if case.dtype == "s8" else 4 if name == "a" else 0.125
    matrix = make_matrix(stored, TYPES.get(case.dtype, torch.int8), -bound, bound, device)
    return matrix.T if transposed else matrix


def make_argument(name: str, case: Case, device: str) -> Tensor:
    real = TYPES.get(case.dtype, torch.float32)
    *leading, columns = case.extents
    if name in ("a", "w"):
        return make_factor(name, case, device)
    if name in ("bias", "gamma", "beta", "scales"):
        bound = 4 * {"s32": 2**-10, "s8": 2**-16}.get(case.dtype, 1) if name == "scales" else 4
        return torch.empty(columns, dtype=real, device=device).uniform_(-bound, bound)
    if name in ("mean", "inv_std"):
        # The CPU kernels want statistics of the parameters' type.
        wide = real if device == "cpu" or real == torch.float64 else torch.float32
        return torch.empty(*leading, 1, dtype=wide, device=device).uniform_(0.5, 2)
    if name == "one":
        return torch.ones((), dtype=real, device=device)
    if name == "acc" and case.dtype == "s32":
        return make_matrix(case, torch.int32, -4096, 4096, device)
    return make_matrix(case, real, 0.25 if name == "positive" else -4, 4, device)


def make_arguments(case: Case, device: str) -> list[Tensor]:
    return [make_argument(name, case, device) for name in inspect.signature(OPERATIONS[case.op]).parameters]


def record_on_host(batch: Callable[[], None]) -> Replay:
    def once() -> float:
        start = time.perf_counter()
        batch()
        return time.perf_counter() - start

    return lambda repeats: [once() for _ in range(repeats)]


def record_on_gpu(batch: Callable[[], None]) -> Replay:
    # Not the torch.cuda.graph context, whose garbage collection costs more than the timing itself.
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        try:
            batch()
        finally:
            graph.capture_end()

    def replay(repeats: int) -> list[float]:
        events = [torch.cuda.Event(enable_timing=True) for _ in range(repeats + 1)]
        for event in events:
            graph.replay()
            event.record()
        torch.cuda.synchronize()
        return [1e-3 * start.elapsed_time(end) for start, end in zip(events, events[1:], strict=False)]

    return replay


def tensor_bytes(value: object) -> int:
    if isinstance(value, torch.Tensor):
        return int(value.numel() * value.element_size())
    return sum(map(tensor_bytes, value)) if isinstance(value, (tuple, list)) else 0


def time_function(function: Function, case: Case, method: Method) -> float:
    sets = [make_arguments(case, method.device)]
    moved = tensor_bytes(sets[0]) + tensor_bytes(function(*sets[0]))
    count = min(max(math.ceil(CACHE_MULTIPLE * method.cache_bytes / moved), 1), MOST_SETS)
    sets += [make_arguments(case, method.device) for _ in range(count - 1)]
    # A result lives until its set comes round again, so the allocator rotates the outputs as well.
    results: list[object] = [None] * count

    def record(rounds: int) -> Replay:
        def batch() -> None:
            for _ in range(rounds):
                for index, arguments in enumerate(sets):
                    results[index] = None
                    results[index] = function(*arguments)

        results[:] = [None] * count
        return record_on_host(batch) if method.device == "cpu" else record_on_gpu(batch)

    rounds = 1
    replay = record(rounds)
    for _ in range(2):
        seconds = replay(1)[0]
        if seconds > BATCH_SECONDS / 2:
            break
        rounds *= math.ceil(BATCH_SECONDS / seconds)
        replay = record(rounds)
    return 1e6 * statistics.median(replay(method.samples)) / (rounds * count)


def compiled(case: Case) -> Function:
    # Without a reset, the ninth shape of one function would quietly run in eager mode.
    torch.compiler.reset()
    function: Function = torch.compile(OPERATIONS[case.op], dynamic=False, fullgraph=True)
    return function


def precompile(case: Case, method: Method) -> None:
    """Fills torch.compile's cache on disk. For a worker process; `measure` reports any failure."""
    torch.set_num_threads(method.threads)
    with torch.no_grad():
        compiled(case)(*make_arguments(case, method.device))


def measure(case: Case, method: Method, peer: str) -> float | None:
    """Microseconds a call for eager, compile or cublaslt, or None if that peer has no form of the op."""
    forms = WITH_EPILOGUE if peer == "cublaslt" else OPERATIONS
    if case.op not in forms:
        return None
    torch.set_num_threads(method.threads)
    try:
        with torch.no_grad():
            return time_function(compiled(case) if peer == "compile" else forms[case.op], case, method)
    finally:
        # Each graph has a private pool, which only this returns to the device.
        if method.device == "cuda" and torch.cuda.memory_reserved() > 16 << 30:
            torch.cuda.empty_cache()
