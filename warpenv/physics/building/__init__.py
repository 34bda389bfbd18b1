"""From robot files and primitive shapes to a Newton model."""
