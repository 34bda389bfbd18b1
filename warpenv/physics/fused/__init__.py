"""MuJoCo's soft-constraint dynamics in one kernel per step. See docs/fused-solver.md."""

from warpenv.physics.fused.solver import SolverFused

__all__ = ["SolverFused"]
