"""Stepping a Newton model, with our own solver or any other."""
