"""MuJoCo's soft-constraint dynamics in one kernel. See docs/fused-solver.md."""
