from typing import Any

from gkgate.graph.document import Document
from gkgate.graph.templates.stores import Stored


def summary(stored: Stored, template: Document) -> dict[str, Any]:
    return {
        "name": stored.name,
        "origin": stored.origin,
        "path": str(stored.path),
        "parameterCount": len(template.data["parameters"]),
        "recommendationCount": sum(map(len, recommendations(template).values())),
    }


def recommendations(template: Document) -> dict[str, list[str]]:
    """In words, by kind."""
    written = template.data["recommendations"]
    needs = [
        f"{need['purpose']} ({' or '.join(need['candidates']) or 'any'}{', optional' * need['optional']})"
        for need in written["capabilities"]
    ]
    return {kind: written[kind] for kind in ("agents", "skills", "tools")} | {"capabilities": needs}
