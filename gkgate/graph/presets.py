"""A graph to start from for each topology, and the settings that each topology reads."""

from typing import Any

from gkgate.base.errors import GkError, did_you_mean
from gkgate.base.files import bundled
from gkgate.formats.schema import load_schema
from gkgate.formats.yaml_reader import parse


def topologies() -> list[str]:
    return list(load_schema("graph").rules["properties"]["topology"]["enum"])


def preset_text(topology: str) -> str:
    known = topologies()
    if topology not in known:
        hint = did_you_mean(topology, known, "`gk graph topologies` lists them")
        raise GkError("UNKNOWN_TOPOLOGY", f"there is no topology '{topology}'", hint, {"available": known})
    return bundled(f"kits/topologies/{topology}.yaml").read_text(encoding="utf-8")


def description(topology: str) -> str:
    return str(parse(preset_text(topology))[0]["metadata"]["description"])


def settings(topology: str) -> dict[str, str]:
    """Its keys in `topology_config`, with their meanings, which the schema gives as `TOPOLOGY: meaning`."""
    fields: dict[str, Any] = load_schema("graph").rules["$defs"]["topology_config"]["properties"]
    described = {key: field["description"].partition(": ") for key, field in fields.items()}
    return {key: meaning for key, (owners, _, meaning) in described.items() if topology in owners.split(", ")}
