"""This package holds kernels that know no model, and the threads and workers that run them."""
