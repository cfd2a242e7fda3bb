"""Chooses who computes: the native module for this processor, or the NumPy reference."""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import ModuleType
from typing import cast

from fastnn.backend.kernels import PRECISIONS, Kernels
from fastnn.backend.threads import MAX_THREADS, default_threads, is_dynamic, openmp_places, unpinned
from fastnn.support.arguments import check_choice, check_count

_threads = default_threads()
_loaded: list[ModuleType] = []
_chosen: ContextVar[Kernels | None] = ContextVar("backend", default=None)


@cache
def _native(name: str) -> ModuleType:
    module = importlib.import_module(f"fastnn.backend._{name}")
    _configure(module)
    _loaded.append(module)
    return module


def _configure(module: ModuleType) -> None:
    module.set_threads(_threads, is_dynamic(), sorted(openmp_places()))


def _supported() -> list[str]:
    return list(_native("baseline").supported_instruction_sets())


@cache
def instruction_set() -> str:
    """The best instruction set of this processor, or the one that FASTNN_ISA names."""
    supported = _supported()
    name = os.environ.get("FASTNN_ISA", "").strip().lower() or supported[-1]
    if name not in supported:
        raise ValueError(f"FASTNN_ISA is {name!r}, but this processor runs only {', '.join(supported)}")
    _force_gemm_variant(name)
    return name


def _force_gemm_variant(name: str) -> None:
    """Follows FASTNN_GEMM, which names a micro-kernel of the matrix product."""
    if variant := os.environ.get("FASTNN_GEMM", "").strip().lower():
        if variant not in (variants := _native(name).gemm_variants()):
            raise ValueError(f"FASTNN_GEMM is {variant!r}, but {name} has only {', '.join(variants)}")
        _native(name).use_gemm_variant(variant)


def native_backends() -> dict[str, Kernels]:
    """Every native backend that this processor can run, by instruction set."""
    return {name: cast(Kernels, _native(name)) for name in _supported()}


@cache
def _default_backend() -> Kernels:
    return cast(Kernels, _native(instruction_set()))


def current_backend() -> Kernels:
    return _chosen.get() or _default_backend()


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Runs the block on "reference" (pure NumPy), "native", or one instruction set such as "avx2"."""
    if check_choice("the backend", name, ["reference", "native", *_supported()]) == "reference":
        module = importlib.import_module("fastnn.backend.reference")
    else:
        module = _native(instruction_set() if name == "native" else name)
    token = _chosen.set(cast(Kernels, module))
    try:
        yield
    finally:
        _chosen.reset(token)


def get_threads() -> int:
    """The most threads that fastnn computes on."""
    return _threads


def set_threads(count: int) -> None:
    """Sets the number of threads for fastnn alone; other libraries keep their own."""
    global _threads
    _threads = check_count("the number of threads", count, 1, MAX_THREADS)
    for module in _loaded:
        _configure(module)


def available_threads() -> int:
    """How many threads a kernel would get now, given the cores, their load and the other callers."""
    return int(_native(instruction_set()).available_threads())


@contextmanager
def stream() -> Iterator[None]:
    """Holds an even share of the threads for this thread's kernels, also in the time between them."""
    _native(instruction_set())
    modules = list(_loaded)
    for module in modules:
        module.enter_stream()
    try:
        with unpinned():
            yield
    finally:
        for module in modules:
            module.leave_stream()


def release_idle_memory() -> None:
    """Hands the buffers that the kernels keep for reuse back to the system."""
    for module in _loaded:
        module.release_idle_memory()


def choose_precision(requested: str, training: bool = False) -> str:
    """What runs on this processor when the user asks for `requested`."""
    choices = ("auto", "float32", "int16") if training else ("auto", *PRECISIONS)
    if requested not in choices:
        purpose = " for training" if training else ""
        raise ValueError(f"precision{purpose} must be one of {', '.join(choices)}, not {requested!r}")
    # Integers only pay where one instruction multiplies several of them.
    best = "float32" if instruction_set() == "baseline" else "int16"
    if requested == "auto" or (requested == "int8" and instruction_set() != "avx512"):
        return best
    return requested
