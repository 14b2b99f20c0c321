"""Results rendered for people and programs."""

__all__ = [
    "annotations",
    "diagram",
    "evidence_page",
    "evidence_report",
    "executions",
    "finding_text",
    "formats",
    "markdown",
    "run_text",
    "scorecard",
    "terminal",
]
