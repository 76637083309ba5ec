"""EASE: its three solvers, the choice among them, the update and the optimality check."""
