"""Gymnasium, rsl-rl and skrl adapters, training, evaluation and export."""
