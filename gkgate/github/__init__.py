"""The GitHub Action: what an event asks for, the verdict on it, and telling the runner."""

__all__ = ["acceptance", "checkout", "events", "job", "job_results", "pull_request", "runner"]
