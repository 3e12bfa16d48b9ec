"""Times PyTorch by epifuse_bench's method: rotating random inputs, batches of a millisecond, the median."""

from __future__ import annotations

import functools
import inspect
import itertools
import math
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from cases import Case
from torch import Tensor
from torch_ops import OPERATIONS, WITH_EPILOGUE, Function
from torch_pool import Method

TYPES = {"f32": torch.float32, "f64": torch.float64, "f16": torch.float16, "bf16": torch.bfloat16}
CACHE_MULTIPLE = 4
MOST_SETS = 512
BATCH_SECONDS = 1e-3
# The cache hardly matters to an op that needs longer than this for one rotation.
WARM_UP_SECONDS = 0.2

# True f32 products, as epifuse's are by default.
torch.set_float32_matmul_precision("highest")

# Repeats a batch that many times, and returns the seconds that each repeat took.
Replay = Callable[[int], list[float]]


@functools.cache
def random_values(count: int, dtype: torch.dtype, low: float, high: float, device: str) -> Tensor:
    """Drawn once for all sets of a case, since a CPU draws slowly."""
    values = torch.empty(count, dtype=dtype, device=device)
    return values.uniform_(low, high) if dtype.is_floating_point else values.random_(int(low), int(high))


def make_matrix(case: Case, dtype: torch.dtype, low: float, high: float, device: str) -> Tensor:
    *leading, columns = case.extents
    pad, shift = case.modifier("pad"), case.modifier("mis")
    right = case.layout.startswith("right")
    lines, length = (math.prod(leading), columns) if right else (columns, math.prod(leading))
    flat = random_values(lines * (length + pad) + shift, dtype, low, high, device).clone()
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

    turns = itertools.cycle(range(count))

    def run(calls: int) -> None:
        for index in itertools.islice(turns, calls):
            results[index] = None
            results[index] = function(*sets[index])

    # A graph must hold whole rotations. The host warms up with one; then each batch continues the last.
    on_host = method.device == "cpu"
    unit = 1 if on_host else count
    deadline = time.perf_counter() + WARM_UP_SECONDS
    for _ in range(count - 1 if on_host else 0):
        if time.perf_counter() < deadline:
            run(1)

    def record(rounds: int) -> Replay:
        if on_host:
            return record_on_host(lambda: run(rounds))
        results[:] = [None] * count
        return record_on_gpu(lambda: run(rounds * unit))

    rounds = 1
    replay = record(rounds)
    for pilot in range(3):
        seconds = replay(1)[0]
        if seconds > BATCH_SECONDS / 2 or pilot == 2:
            break
        rounds *= math.ceil(BATCH_SECONDS / seconds)
        replay = record(rounds)
    budget, least = (0.01, 3) if method.quick else (0.05, 5)
    return 1e6 * statistics.median(replay(max(int(budget / seconds), least) | 1)) / (rounds * unit)


@functools.cache
def compiled(op: str) -> Function:
    function: Function = torch.compile(OPERATIONS[op], dynamic=False, fullgraph=True)
    # Each shape is compiled anew, and by default only eight may be.
    torch._dynamo.config.cache_size_limit = torch._dynamo.config.accumulated_cache_size_limit = 4096
    return function


@functools.cache
def use_own_stream() -> None:
    """A capture cannot use the default stream, and cuBLAS sets each stream up at its first call."""
    torch.cuda.set_stream(torch.cuda.Stream())


@contextmanager
def working_on(device: str) -> Iterator[None]:
    if device == "cuda":
        use_own_stream()
    try:
        with torch.no_grad():
            yield
    finally:
        random_values.cache_clear()
        # Each graph has a private pool, which only this returns to the device.
        if device == "cuda":
            torch.cuda.synchronize()
            torch.cuda.empty_cache()


def prepare(case: Case, device: str) -> None:
    """Compiles the case."""
    with working_on(device):
        compiled(case.op)(*make_arguments(case, device))


def measure(case: Case, method: Method, peer: str) -> float | None:
    """Microseconds a call for eager, compile or epilogue, or None if that peer has no form of the op."""
    forms = WITH_EPILOGUE if peer == "epilogue" else OPERATIONS
    if case.op not in forms:
        return None
    with working_on(method.device):
        return time_function(compiled(case.op) if peer == "compile" else forms[case.op], case, method)
