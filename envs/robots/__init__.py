"""The robot files of the shipped tasks."""

from pathlib import Path

ROBOTS = Path(__file__).resolve().parent
