"""This module calls SciPy's BLAS and LAPACK in place, on column-major views.

SciPy's Python wrappers copy any view that is not contiguous, so they cannot work on a tile of a larger matrix.
"""

import ctypes
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, cast

import numpy as np
from scipy.linalg import cython_blas, cython_lapack
from threadpoolctl import ThreadpoolController

from ease_pipeline.compute.machine import cores
from ease_pipeline.core.arrays import Array
from ease_pipeline.core.errors import PrecisionError

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@cache
def _controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


def blas_threads(most: int | None = None) -> AbstractContextManager[object]:
    """Cap BLAS's threads at `most`, or with None at our cores.

    By itself BLAS counts the host's cores, whatever a container's quota.
    """
    configured = max((library["num_threads"] for library in _controller().info()), default=1)
    allowed = most or cores()
    return cast(AbstractContextManager[object], _controller().limit(limits=min(configured, allowed)))


@cache
def _routine(name: str) -> Callable[..., None]:
    capsule = (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__)[name]
    return ctypes.CFUNCTYPE(None)(_capsule_pointer(capsule, _capsule_name(capsule)))


def _call(name: str, dtype: np.dtype[Any], *arguments: str | int | float | Array | ctypes.c_int) -> None:
    """Pass everything by reference, as Fortran does. A matrix stands for its address and leading dimension."""
    is_single = dtype == np.float32
    prefix = "s" if is_single else "d"
    real = ctypes.c_float if is_single else ctypes.c_double
    passed: list[object] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            if argument.dtype != dtype or (argument.shape[0] > 1 and argument.strides[0] != dtype.itemsize):
                raise TypeError(f"{name} needs column-major {dtype} matrices")
            leading = max(argument.strides[1] // dtype.itemsize, argument.shape[0], 1)
            passed += [ctypes.c_void_p(argument.ctypes.data), ctypes.byref(ctypes.c_int(leading))]
        elif isinstance(argument, str):
            passed.append(argument.encode())
        elif isinstance(argument, ctypes.c_int):
            passed.append(ctypes.byref(argument))
        elif isinstance(argument, float):
            passed.append(ctypes.byref(real(argument)))
        else:
            passed.append(ctypes.byref(ctypes.c_int(argument)))
    _routine(prefix + name)(*passed)


def add_product(target: Array, factor: float, left: Array, right: Array, transposes: str = "NN") -> None:
    """Add factor · left · right to the target, with each side transposed where `transposes` has a T."""
    inner = left.shape[1] if transposes[0] == "N" else left.shape[0]
    _call("gemm", target.dtype, *transposes, *target.shape, inner, factor, left, right, 1.0, target)


def add_square(target: Array, factor: float, root: Array, transpose: str) -> None:
    """Add factor · root · rootᵀ (N), or factor · rootᵀ · root (T), to the target's lower triangle."""
    inner = root.shape[1] if transpose == "N" else root.shape[0]
    _call("syrk", target.dtype, "L", transpose, len(target), inner, factor, root, 1.0, target)


def multiply_by_triangle(target: Array, factor: float, lower: Array, side: str, transpose: str) -> None:
    """Replace the target by its product with a lower triangle, times the factor.

    Args:
        target: A column-major matrix.
        factor: A number by which the product is multiplied.
        lower: A square matrix, of which only the lower triangle is read.
        side: "L" for lower · target, or "R" for target · lower.
        transpose: "T" to transpose the triangle first, or "N" to take it as it is.
    """
    _call("trmm", target.dtype, side, "L", transpose, "N", *target.shape, factor, lower, target)


def invert_cholesky_factor(matrix: Array) -> None:
    """Replace the lower triangle of A = LLᵀ by L⁻¹."""
    failed_pivot = ctypes.c_int()
    _call("potrf", matrix.dtype, "L", len(matrix), matrix, failed_pivot)
    if failed_pivot.value:
        raise PrecisionError(f"The matrix is not positive definite in {matrix.dtype}.")
    _call("trtri", matrix.dtype, "L", "N", len(matrix), matrix, failed_pivot)


def square_triangle(lower: Array) -> None:
    """Replace L by the lower triangle of LᵀL."""
    _call("lauum", lower.dtype, "L", len(lower), lower, ctypes.c_int())
