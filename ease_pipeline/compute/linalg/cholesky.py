"""This module inverts a column-major matrix in place as A⁻¹ = L⁻ᵀL⁻¹, using only its lower triangle.

It halves the matrix until the pieces are small. That puts nearly all the work in gemm, the fastest routine, and keeps
syrk and potrf far from the sizes (about 40,000) at which OpenBLAS crashes in them.
"""

from ease_pipeline.compute.linalg import blas
from ease_pipeline.core.arrays import Array

FACTOR_TILE = 256
PRODUCT_TILE = 8192


def _quarters(matrix: Array) -> tuple[int, Array, Array, Array]:
    half = len(matrix) // 2
    half -= half % 64 if half > 64 else 0
    return half, matrix[:half, :half], matrix[half:, :half], matrix[half:, half:]


def add_square(target: Array, factor: float, root: Array, transpose: str = "N") -> None:
    """Do what `blas.add_square` does, at any size."""
    if len(target) <= PRODUCT_TILE:
        blas.add_square(target, factor, root, transpose)
        return
    half, top, corner, bottom = _quarters(target)
    first, second = (root[:half], root[half:]) if transpose == "N" else (root[:, :half], root[:, half:])
    add_square(top, factor, first, transpose)
    blas.add_product(corner, factor, second, first, "NT" if transpose == "N" else "TN")
    add_square(bottom, factor, second, transpose)


def multiply_by_triangle(target: Array, factor: float, lower: Array, side: str, transpose: str) -> None:
    """Do what `blas.multiply_by_triangle` does, at any size."""
    if len(lower) <= PRODUCT_TILE:
        blas.multiply_by_triangle(target, factor, lower, side, transpose)
        return
    half, top, corner, bottom = _quarters(lower)
    first, second = (target[:half], target[half:]) if side == "L" else (target[:, :half], target[:, half:])
    halves = [(first, top), (second, bottom)]
    # One half of the result needs both halves of the input, so it is computed before the other is overwritten.
    (mixed, mixed_triangle), (plain, plain_triangle) = halves if side + transpose in ("LT", "RN") else halves[::-1]
    multiply_by_triangle(mixed, factor, mixed_triangle, side, transpose)
    if side == "L":
        blas.add_product(mixed, factor, corner, plain, transpose + "N")
    else:
        blas.add_product(mixed, factor, plain, corner, "N" + transpose)
    multiply_by_triangle(plain, factor, plain_triangle, side, transpose)


def invert_factor(matrix: Array) -> None:
    """Replace A = LLᵀ by L⁻¹."""
    if len(matrix) <= FACTOR_TILE:
        blas.invert_cholesky_factor(matrix)
        return
    _, top, corner, bottom = _quarters(matrix)
    invert_factor(top)
    multiply_by_triangle(corner, 1.0, top, "R", "T")
    add_square(bottom, -1.0, corner)
    invert_factor(bottom)
    multiply_by_triangle(corner, 1.0, top, "R", "N")
    multiply_by_triangle(corner, -1.0, bottom, "L", "N")


def _square(lower: Array) -> None:
    if len(lower) <= FACTOR_TILE:
        blas.square_triangle(lower)
        return
    _, top, corner, bottom = _quarters(lower)
    _square(top)
    add_square(top, 1.0, corner, "T")
    multiply_by_triangle(corner, 1.0, bottom, "L", "T")
    _square(bottom)


def invert(matrix: Array) -> None:
    with blas.blas_threads():
        invert_factor(matrix)
        _square(matrix)
