"""Reading, checking, writing and editing YAML, and the JSON Schemas."""

__all__ = [
    "document",
    "findings",
    "frontmatter",
    "schema",
    "settings_files",
    "yaml_editing",
    "yaml_reader",
    "yaml_spelling",
    "yaml_writer",
]
