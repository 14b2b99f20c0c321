"""The bridge to codebase-memory-mcp (CBM), which owns the code graph."""
