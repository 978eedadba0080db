#!/usr/bin/env python3
"""Time what published steps cannot tell apart: matrix products, fused attention and experts, on one GPU.

Needs PyTorch. Each figure is sustained for a second, so that the GPU's power limit has set its clock.
"""

import time
from collections.abc import Callable
from functools import partial

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

TOKENS = 32768


def seconds(work: Callable[[], object]) -> float:
    for least in (0.3, 1.0):
        calls, start = 0, time.perf_counter()
        while time.perf_counter() - start < least:
            for _ in range(10):
                work()
            torch.cuda.synchronize()
            calls += 10
    return (time.perf_counter() - start) / calls


def random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def report(what: str, flops: float, work: Callable[[], object]) -> None:
    print(f"{what:50} {flops / seconds(work) / 1e12:6.0f} TFLOP/s", flush=True)


def products(tokens: int, hidden: int, width: int) -> None:
    inputs, weights, one = random(tokens, hidden), random(width, hidden), torch.ones((), device="cuda")
    shape, flops = f"{tokens} x {hidden} x {width}", 2 * tokens * hidden * width
    report(f"16 bits, {shape}", flops, partial(torch.mm, inputs, weights.T))
    inputs, weights = inputs.to(torch.float8_e4m3fn), weights.to(torch.float8_e4m3fn)
    narrow = partial(torch._scaled_mm, inputs, weights.T, one, one, out_dtype=torch.bfloat16)
    report(f"8 bits, {shape}", flops, narrow)


def experts(tokens: int, hidden: int, width: int) -> None:
    pairs = [(random(tokens, hidden), random(hidden, width)) for _ in range(16)]
    flops = 2 * tokens * hidden * width * len(pairs)
    report(
        f"16 experts, {tokens} x {hidden} x {width}", flops, lambda: [left @ right for left, right in pairs]
    )


def attention(backend: SDPBackend, sequence: int, head_size: int) -> None:
    """Forward and backward, on the FLOPs that the causal mask leaves."""
    operands = [random(TOKENS // sequence, 16, sequence, head_size).requires_grad_() for _ in range(3)]

    def both_passes() -> None:
        out = torch.nn.functional.scaled_dot_product_attention(*operands, is_causal=True)
        torch.autograd.grad(out, operands, out)

    with sdpa_kernel(backend):
        flops = 3.5 * 4 * head_size * 16 * TOKENS * sequence / 2
        report(f"{backend.name}, {sequence} tokens, heads of {head_size}", flops, both_passes)


if __name__ == "__main__":
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    for shape in ((8192, 4096, 14336), (8192, 8192, 8192), (4096, 16384, 6656), (8192, 2048, 2048)):
        products(*shape)
    for tokens in (256, 1024, 4096):
        experts(tokens, 7168, 4096)
        experts(tokens, 2048, 1536)
    for backend in (SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION):
        for sequence, head_size in ((1024, 128), (2048, 128), (8192, 128), (32768, 128), (8192, 64)):
            attention(backend, sequence, head_size)
