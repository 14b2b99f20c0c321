"""Graphs with parameters: their format, where they are kept, and how they are made and used."""

from gkgate.git.project import STATE_DIR

TEMPLATES_DIR = f"{STATE_DIR}/templates"
SUFFIX = ".gk.yaml"

__all__ = ["SUFFIX", "TEMPLATES_DIR", "materialize", "stores"]
