"""Runs all-MiniLM-L6-v2 with its feed-forward blocks and residual layernorms done by epifuse's C API.

Prints the largest difference from PyTorch and both times for those blocks. Needs torch and transformers.
"""

import argparse
import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

SENTENCES = [
    "The solver stopped after forty iterations, once the residual had fallen below the tolerance.",
    "Heavy rain is expected along the coast tomorrow, with strong winds from the south-west.",
    "How many ranks does the job need?",
    "A small network predicts the cloud cover of each column of the atmosphere from its humidity, "
    "temperature and pressure, and the simulation calls it at every time step.",
    "She left the keys on the kitchen table.",
    "Protein structures can now be predicted from their sequences with remarkable accuracy.",
    "The train to the airport leaves every twenty minutes from the second platform.",
    "Nobody had checked whether the mesh was fine enough near the wall.",
]
TOLERANCE = 1e-4

Block = Callable[..., Any]


def call(function: Any, dense: Any, x: Any, *more: Any) -> Any:
    """Runs a function of blocks.c, whose product is the linear layer `dense` on x."""
    n, k = dense.weight.shape
    y = torch.empty(*x.shape[:-1], n)
    tensors = [each.contiguous() for each in (y, x, dense.weight, dense.bias, *more) if torch.is_tensor(each)]
    function.restype = ctypes.c_char_p
    error = function(
        *(ctypes.c_int64(extent) for extent in (x.numel() // k, n, k)),
        *(ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors),
        *(ctypes.c_double(each) for each in more if isinstance(each, float)),
    )
    if error:
        raise RuntimeError(error.decode())
    return y


def add_and_normalise(library: ctypes.CDLL, module: Any, x: Any, residual: Any) -> Any:
    norm = module.LayerNorm
    return call(library.linear_add_layernorm, module.dense, x, residual, norm.weight, norm.bias, norm.eps)


def replacements(library: ctypes.CDLL, model: Any) -> dict[Any, Block]:
    blocks: dict[Any, Block] = {}
    for layer in model.encoder.layer:
        blocks[layer.intermediate] = partial(call, library.linear_gelu, layer.intermediate.dense)
        for module in (layer.attention.output, layer.output):
            blocks[module] = partial(add_and_normalise, library, module)
    return blocks


def milliseconds(calls: list[tuple[Block, tuple[Any, ...]]]) -> float:
    """The median time of a pass over all calls."""
    samples = []
    for _ in range(15):
        start = time.perf_counter()
        for block, arguments in calls:
            block(*arguments)
        samples.append(1e3 * (time.perf_counter() - start))
    return statistics.median(samples)


def compare(library: ctypes.CDLL, model: Any, tokens: Any) -> float:
    blocks = replacements(library, model)
    inputs: dict[Any, tuple[Any, ...]] = {}
    for module in blocks:
        module.register_forward_pre_hook(inputs.__setitem__)
    theirs = model(**tokens).last_hidden_state
    their_time = milliseconds([(module.forward, inputs[module]) for module in blocks])
    for module, block in blocks.items():
        module.forward = block
    ours = model(**tokens).last_hidden_state
    our_time = milliseconds([(block, inputs[module]) for module, block in blocks.items()])

    difference = float((ours - theirs).abs().max())
    print(f"{theirs.shape[0]} sentences of {theirs.shape[1]} tokens, {torch.get_num_threads()} threads")
    print(f"largest difference in the last hidden state: {difference:.1e} (limit {TOLERANCE:.0e})")
    print(f"{len(blocks)} blocks: epifuse {our_time:.1f} ms, PyTorch {their_time:.1f} ms")
    return difference


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="the file that the target epifuse_minilm builds")
    parser.add_argument(
        "--model", default="sentence-transformers/all-MiniLM-L6-v2", help="a name or a folder"
    )
    parser.add_argument("--sentences", type=Path, help="a UTF-8 file with a sentence on each line")
    arguments = parser.parse_args()
    try:
        lines = arguments.sentences.read_text("utf-8-sig").splitlines() if arguments.sentences else SENTENCES
        library = ctypes.CDLL(str(arguments.library.resolve()))
    except (OSError, UnicodeDecodeError) as error:
        parser.error(str(error))
    sentences = [line for line in lines if line.strip()]
    if not sentences:
        parser.error(f"{arguments.sentences} holds no sentence")

    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    model = transformers.AutoModel.from_pretrained(arguments.model, dtype=torch.float32).eval()
    if model.config.model_type != "bert" or model.config.hidden_act != "gelu":
        parser.error(f"{arguments.model} is not a BERT model with GeLU")
    tokens = tokenizer(sentences, padding=True, truncation=True, return_tensors="pt")
    library.epifuse_initialize()
    with torch.inference_mode():
        difference = compare(library, model, tokens)
    library.epifuse_finalize()
    return 0 if difference < TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
