"""This module inverts a column-major matrix in place as A⁻¹ = L⁻ᵀL⁻¹, using only its lower triangle.

It halves the matrix until the pieces are small. That puts nearly all the work in gemm, the fastest routine, and keeps
syrk and potrf far from the sizes (about 40,000) at which OpenBLAS crashes in them.
"""

from ease_pipeline.compute.linalg import blas
from ease_pipeline.core.arrays import Array

FACTOR_TILE = 256  # Up to this size, LAPACK factors or squares a matrix in one call.
PRODUCT_TILE = 8192  # Up to this size, BLAS multiplies in one call.
ALIGNMENT = 64  # A larger matrix is halved at a multiple of this, which suits the blocks that BLAS works in.


def _quarters(matrix: Array) -> tuple[int, Array, Array, Array]:
    """Return the place of the cut, and views of the top left, the bottom left and the bottom right quarter."""
    half = len(matrix) // 2
    if half > ALIGNMENT:
        half -= half % ALIGNMENT
    return half, matrix[:half, :half], matrix[half:, :half], matrix[half:, half:]


def add_square(target: Array, factor: float, root: Array, transpose: str = "N") -> None:
    """Do what `blas.add_square` does, at any size."""
    if len(target) <= PRODUCT_TILE:
        blas.add_square(target, factor, root, transpose)
        return
    half, top, corner, bottom = _quarters(target)
    if transpose == "N":
        first = root[:half]
        second = root[half:]
        transposes = "NT"
    else:
        first = root[:, :half]
        second = root[:, half:]
        transposes = "TN"
    add_square(top, factor, first, transpose)
    blas.add_product(corner, factor, second, first, transposes)
    add_square(bottom, factor, second, transpose)


def multiply_by_triangle(target: Array, factor: float, lower: Array, side: str, transpose: str) -> None:
    """Do what `blas.multiply_by_triangle` does, at any size."""
    if len(lower) <= PRODUCT_TILE:
        blas.multiply_by_triangle(target, factor, lower, side, transpose)
        return
    half, top, corner, bottom = _quarters(lower)
    if side == "L":
        halves = [(target[:half], top), (target[half:], bottom)]
    else:
        halves = [(target[:, :half], top), (target[:, half:], bottom)]
    # One half of the result needs both halves of the input, so it is computed before the other is overwritten.
    first_needs_both = side + transpose in ("LT", "RN")
    if not first_needs_both:
        halves.reverse()
    mixed, mixed_triangle = halves[0]
    plain, plain_triangle = halves[1]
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
    """Replace L by the lower triangle of LᵀL."""
    if len(lower) <= FACTOR_TILE:
        blas.square_triangle(lower)
        return
    _, top, corner, bottom = _quarters(lower)
    _square(top)
    add_square(top, 1.0, corner, "T")
    multiply_by_triangle(corner, 1.0, bottom, "L", "T")
    _square(bottom)


def invert(matrix: Array) -> None:
    """Replace the lower triangle of a positive definite, column-major matrix by that of its inverse.

    Raises:
        PrecisionError: The matrix is not positive definite in its own precision.
    """
    with blas.blas_threads():
        invert_factor(matrix)
        _square(matrix)
