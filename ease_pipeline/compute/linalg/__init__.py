"""This package does dense linear algebra in place: BLAS, the Cholesky inverse and the Gram matrix."""
