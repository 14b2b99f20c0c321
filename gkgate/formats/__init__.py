"""Reading, checking, writing and editing YAML, and the JSON Schemas."""
