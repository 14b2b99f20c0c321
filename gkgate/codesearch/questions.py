"""A question in words, routed by its keywords to a search and then to one structural tool."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.codesearch.cbm import CallTool, ToolResult, converse, project_of, text_of
from gkgate.memory.search_terms import STOP_WORDS

# The first that matches decides; a question that matches none asks for a definition.
_KINDS = {
    "deadcode": r"\b(?:dead code|unused|unreachable|never (?:called|used))\b",
    "dataflow": r"\b(?:data ?flows?|flows?|propagates?|passed)\b",
    "callers": r"\b(?:(?:who|what|functions?) (?:calls?|uses?|depends on)|callers?|called|usages?|used)\b",
    "deps": r"\b(?:depends?|dependenc(?:y|ies)|callees?|calls?|uses?|imports?)\b",
    "wheredef": r"\b(?:defined|definition|declared|implemented)\b",
}
_TRACES = {
    "callers": {"direction": "inbound"},
    "deps": {"direction": "outbound"},
    "dataflow": {"direction": "both", "mode": "data_flow"},
}
_DEAD_CODE = (
    "MATCH (f:Function) WHERE f.is_entry_point = false AND NOT EXISTS { (f)<-[:CALLS]-() } "
    "RETURN f.qualified_name, f.file_path LIMIT 50"
)


class CodeAnswer(NamedTuple):
    kind: str
    search: ToolResult
    symbols: list[str]  # the qualified names that the search found, best first
    structural: ToolResult | None


def ask(root: Path, question: str, project: str | None) -> CodeAnswer:
    kind = next((kind for kind, cue in _KINDS.items() if re.search(cue, question.lower())), "wheredef")
    rest = re.findall(r"\w+", re.sub(_KINDS[kind], " ", question, flags=re.IGNORECASE))
    words = [word for word in rest if word.lower() not in STOP_WORDS]
    where = {"project": project_of(root, project)}

    async def talk(call: CallTool) -> CodeAnswer:
        found = await call(
            "search_graph", where | {"query": " ".join(words) or question, "limit": 8, "format": "json"}
        )
        symbols = _symbols(found)
        named = [symbol for symbol in symbols if symbol.rpartition(".")[2] in words]
        structural = None
        if kind == "deadcode":
            structural = await call("query_graph", where | {"query": _DEAD_CODE})
        elif symbols and kind == "wheredef":
            structural = await call("get_code_snippet", where | {"qualified_name": (named or symbols)[0]})
        elif symbols:
            subject = {"function_name": (named or symbols)[0], "depth": 3}
            structural = await call("trace_path", where | subject | _TRACES[kind])
        return CodeAnswer(kind, found, symbols, structural)

    return converse(root, talk)


def _symbols(found: ToolResult) -> list[str]:
    """CBM answers with a table; its older versions, with a list of objects."""
    try:
        data: Any = json.loads(text_of(found))
        if "cols" in data:
            return [str(row[data["cols"].index("qn")]) for row in data["rows"]]
        return [str(row["qualified_name"]) for row in data["results"]]
    except (ValueError, LookupError, TypeError):
        return []
