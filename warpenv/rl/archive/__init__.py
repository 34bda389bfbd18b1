"""The copy of a task that a run folder holds: its settings, source files, tables and robots."""
