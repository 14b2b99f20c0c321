"""Reading and checking graphs and criteria."""

__all__ = [
    "checks",
    "importing",
    "load",
    "lowering",
    "model",
    "outline",
    "plan",
    "presets",
    "project_checks",
    "roles",
    "sessions",
    "templates",
    "validation",
]
