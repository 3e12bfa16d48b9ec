"""The benchmark's operations as a PyTorch user would write them. Parameters match operations.hpp."""

from __future__ import annotations

from collections.abc import Callable

import torch
import torch.nn.functional as functional
from torch import Tensor

# Its parameters' names say which tensors it takes: see `make_argument` in torch_peer.py.
Function = Callable[..., object]

aten = torch.ops.aten
DROPOUT = 0.1
EPSILON = 1e-5


def gelu(x: Tensor) -> Tensor:
    return functional.gelu(x, approximate="tanh")


def gelu_backward(dy: Tensor, x: Tensor) -> Tensor:
    return aten.gelu_backward(dy, x, approximate="tanh")


def dropout(x: Tensor) -> Tensor:
    return functional.dropout(x, DROPOUT)


def layernorm(x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    return functional.layer_norm(x, gamma.shape, gamma, beta, EPSILON)


def quantize(x: Tensor) -> Tensor:
    return (x * 8 - 3).round().clamp(-128, 127).to(torch.int8)


def quantize_mx(x: Tensor) -> tuple[Tensor, Tensor]:
    blocks = x.float().unflatten(-1, (-1, 32))
    exponent = (blocks.abs().amax(-1, keepdim=True).log2().floor() - 8).clamp(min=-127)
    values = (blocks * torch.exp2(-exponent)).clamp(-448, 448).to(torch.float8_e4m3fn)
    return values.flatten(-2), (exponent + 127).to(torch.uint8)


def gelu_backward_dbias(dy: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    dx = gelu_backward(dy, x)
    return dx, dx.sum(tuple(range(dx.dim() - 1)))


def layernorm_backward(
    dy: Tensor, x: Tensor, mean: Tensor, inv_std: Tensor, gamma: Tensor, beta: Tensor
) -> object:
    return aten.native_layer_norm_backward(dy, x, gamma.shape, mean, inv_std, gamma, beta, [True] * 3)


def rmsnorm_backward(dy: Tensor, x: Tensor, inv_std: Tensor, gamma: Tensor) -> object:
    if x.is_cuda and hasattr(aten, "_fused_rms_norm_backward"):
        return aten._fused_rms_norm_backward(dy, x, gamma.shape, inv_std, gamma, [True] * 2)
    standard = x * inv_std
    g = dy * gamma
    dx = inv_std * (g - standard * (g * standard).mean(-1, keepdim=True))
    return dx, (dy * standard).sum(tuple(range(x.dim() - 1)))


def linear(a: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return torch.addmm(bias, a, w)


def with_statistics(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    wide = x if x.dtype == torch.float64 else x.float()
    return x, wide.mean(-1), wide.square().mean(-1)


# With the activation in the BLAS's own epilogue: cuBLASLt's on NVIDIA, where its GeLU is the tanh form.
WITH_EPILOGUE: dict[str, Function] = {
    "gemm_bias_gelu": lambda a, w, bias: torch._addmm_activation(bias, a, w, use_gelu=True),
    "gemm_layernorm": lambda a, w, bias, skip, gamma, beta: layernorm(
        torch._addmm_activation(bias, a, w).add_(skip), gamma, beta
    ),
}

# Every backward pass starts from x, as the benchmark's does. For tanh, logistic, sqrt and exp, autograd
# keeps y instead; epifuse's counterpart of that is backward_from_output.
OPERATIONS: dict[str, Function] = {
    "bias_gelu": lambda x, bias: gelu(x + bias),
    "functor_gelu": lambda x, bias: gelu(x + bias),
    "bias_gelu_dropout": lambda x, bias: dropout(gelu(x + bias)),
    "dropout": dropout,
    "postops": lambda acc, scales, bias, skip: quantize(
        gelu(dropout(torch.addcmul(bias, acc, scales))) + skip
    ),
    "postops_no_dropout": lambda acc, scales, bias, skip: quantize(
        gelu(torch.addcmul(bias, acc, scales)) + skip
    ),
    "bias_relu_add": lambda x, bias, skip: (x + bias).relu_().add_(skip),
    "bias_swish_mul": lambda x, bias, skip: functional.silu(x + bias, inplace=True).mul_(skip),
    "bias_gelu_mx": lambda x, bias: quantize_mx(gelu(x + bias)),
    "gelu_backward_dbias": gelu_backward_dbias,
    "gelu_with_derivative": lambda x, one: (gelu(x), gelu_backward(one.expand_as(x), x)),
    "layernorm": layernorm,
    "rmsnorm": lambda x, gamma: functional.rms_norm(x, gamma.shape, gamma, EPSILON),
    "layernorm_backward": layernorm_backward,
    "rmsnorm_backward": rmsnorm_backward,
    "skip_layernorm": lambda x, bias, skip, gamma, beta: layernorm(x + bias + skip, gamma, beta),
    "bias_dropout_add_layernorm": lambda x, bias, skip, gamma, beta: layernorm(
        dropout(x + bias) + skip, gamma, beta
    ),
    "gemm": lambda a, w: a @ w,
    "gemm_dx": lambda a, w: a @ w,
    "gemm_dw": lambda a, w: a @ w,
    "gemm_bias_gelu": lambda a, w, bias: gelu(linear(a, w, bias)),
    "gemm_layernorm": lambda a, w, bias, skip, gamma, beta: layernorm(
        linear(a, w, bias).relu_().add_(skip), gamma, beta
    ),
    "gemm_reduce": lambda a, w, bias, skip: with_statistics(linear(a, w, bias).add_(skip)),
    "gemm_quantized": lambda a, w, scales, bias: quantize(
        torch.addcmul(bias, torch._int_mm(a, w), scales).relu_()
    ),
    "relu": lambda x: x.relu(),
    "relu_backward": lambda dy, x: aten.threshold_backward(dy, x, 0),
    "elu": lambda x: functional.elu(x),
    "elu_backward": lambda dy, x: aten.elu_backward(dy, 1, 1, 1, False, x),
    "tanh": lambda x: x.tanh(),
    "tanh_backward": lambda dy, x: aten.tanh_backward(dy, x.tanh()),
    "logistic": lambda x: x.sigmoid(),
    "logistic_backward": lambda dy, x: aten.sigmoid_backward(dy, x.sigmoid()),
    "square": lambda x: x.square(),
    "square_backward": lambda dy, x: (2 * x).mul_(dy),
    "abs": lambda x: x.abs(),
    "abs_backward": lambda dy, x: x.sgn().mul_(dy),
    "sqrt": lambda positive: positive.sqrt(),
    "sqrt_backward": lambda dy, positive: positive.rsqrt().mul_(0.5).mul_(dy),
    "linear": lambda x, one: torch.add(one, x, alpha=1.5),
    "linear_backward": lambda dy: dy * 1.5,
    "soft_relu": lambda x: functional.softplus(x),
    "soft_relu_backward": lambda dy, x: aten.softplus_backward(dy, x, 1, 20),
    "mish": lambda x: functional.mish(x),
    "mish_backward": lambda dy, x: aten.mish_backward(dy, x),
    "exp": lambda x: x.exp(),
    "exp_backward": lambda dy, x: x.exp().mul_(dy),
    "log": lambda positive: positive.log(),
    "log_backward": lambda dy, positive: dy / positive,
    "gelu_tanh": gelu,
    "gelu_tanh_backward": gelu_backward,
    "gelu_erf": lambda x: functional.gelu(x),
    "gelu_erf_backward": lambda dy, x: aten.gelu_backward(dy, x),
    "swish": lambda x: functional.silu(x),
    "swish_backward": lambda dy, x: aten.silu_backward(dy, x),
    "clip": lambda x: x.clamp(0, 6),
    "clip_backward": lambda dy, x: aten.hardtanh_backward(dy, x, 0, 6),
    "clip_v2": lambda x: x.clamp(0, 6),
    "clip_v2_backward": lambda dy, x: aten.hardtanh_backward(dy, x, 0, 6),
    "pow": lambda positive: positive.pow(1.7),
    "pow_backward": lambda dy, positive: positive.pow(0.7).mul_(1.7).mul_(dy),
    "hardsigmoid": lambda x: functional.hardsigmoid(x),
    "hardsigmoid_backward": lambda dy, x: aten.hardsigmoid_backward(dy, x),
    "hardswish": lambda x: functional.hardswish(x),
    "hardswish_backward": lambda dy, x: aten.hardswish_backward(dy, x),
    "round": lambda x: x.round(),
}
