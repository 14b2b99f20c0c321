"""Code search, through the codebase-memory (CBM) server."""
