"""Code that runs inside the project's own interpreters, never imported by gk.

The Python files need Python 3.8 and nothing from gkgate. Each run of a runner writes one event file, whose
format `gkgate.runners.event_files` describes.
"""
