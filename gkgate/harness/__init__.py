"""The files that do the judging (tests, fixtures and settings), and holding a change to the base's."""
