"""EASE, its solvers, the baselines and top-k ranking: arrays in, arrays out."""
