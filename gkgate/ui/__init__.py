"""`gk ui`: a canvas in the browser, over the files of one project."""

__all__ = ["canvas", "server"]
