"""This package holds EASE's three solvers, the choice among them, the update and the optimality check."""
