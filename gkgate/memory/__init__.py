"""Project memory: notes, recall, decay and consolidation."""
