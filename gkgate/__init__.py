"""A git-native merge gate for work done by AI coding agents."""

__version__ = "0.2.0"
