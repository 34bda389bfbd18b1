"""The terms and tasks again, in plain float64 torch. Nothing here imports warpenv."""
