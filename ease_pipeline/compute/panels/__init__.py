"""Products with a dense matrix, a cache-sized panel of its columns at a time."""
