"""Where and at what precision a model runs."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import torch

from routing_monitor.base.errors import InputError, ResourceError
from routing_monitor.base.random import derive_seed

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class Runtime:
    device: str
    precision: Literal["bf16", "fp32"]

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    @property
    def hardware(self) -> str:
        return "cpu" if self.device == "cpu" else f"{self.device}, {torch.cuda.get_device_name(self.device)}"

    @property
    def description(self) -> str:
        return f"{self.hardware} ({self.precision})"


def choose_runtime(device: str | None = None, precision: str | None = None) -> Runtime:
    """Take CUDA if there is any, and bf16 where the hardware has it rather than emulates it."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    devices = ["cuda", *gpus, "cpu"] if torch.cuda.is_available() else ["cpu"]
    device = device or devices[0]
    if device not in devices:
        raise InputError(f"The device {device} is not available here. Choose from: {', '.join(devices)}.")
    if precision not in (None, "bf16", "fp32"):
        raise InputError(f"The precision {precision} is not known. Choose bf16 or fp32.")
    bf16 = precision == "bf16" if precision else _has_fast_bf16(device)
    return Runtime(device, "bf16" if bf16 else "fp32")


def count_gpus(runtime: Runtime) -> int:
    """How many GPUs to spread workers over: none if the runtime names one device."""
    return torch.cuda.device_count() if runtime.device == "cuda" else 0


def _has_fast_bf16(device: str) -> bool:
    if device == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.cuda.get_device_capability(device)[0] >= 8


def configure(runtime: Runtime, *, kernels: int = 256) -> None:
    """The process-wide settings: repeatable kernels, which the CPU's already are, and bounded memory."""
    if runtime.device == "cpu":
        # oneDNN compiles a kernel for each shape, and by default keeps enough to fragment the heap by
        # gigabytes. Our default covers the shapes that an expert sees most in training.
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", str(kernels))
        os.environ.setdefault("LRU_CACHE_CAPACITY", "16")
        if sys.platform == "linux":
            # glibc would return each batch's tensors to the kernel, and fault them in again for the next.
            ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**30)
            ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**25)
    else:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)


@contextmanager
def seeded(*names: object) -> Iterator[None]:
    """Draw new weights from a named stream. They are drawn on the CPU, so every device gets the same."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(*names))
        yield


@contextmanager
def memory_guard() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # The CPU's allocator raises a plain RuntimeError.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
            raise ResourceError(
                "The device ran out of memory. Use fewer jobs or a larger device; or, in the plan, lower "
                "batch_size or model.max_tokens, train fewer parts, or set model.lora."
            ) from error
        raise
