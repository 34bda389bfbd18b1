"""The public name of the fused solver, whose source is in `stepping/fused`."""

from warpenv.physics.stepping.fused.solver import SolverFused

__all__ = ["SolverFused"]
