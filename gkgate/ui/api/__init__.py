"""What the page may call. Each module lists its functions in `READS` (GET) and `CHANGES` (POST)."""

__all__ = ["drafting", "editing", "following", "offers", "steering", "verdicts"]
