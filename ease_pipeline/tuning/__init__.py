"""Tuning chooses λ and the strength of each signal, on held-out rows."""
