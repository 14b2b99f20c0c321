"""Which model each tier of a graph means on a host."""

import json
import re
from pathlib import Path

from gkgate.base.errors import GkError, did_you_mean
from gkgate.base.files import MIB, Disk, locked, write_atomic
from gkgate.git.project import STATE_DIR, own_folder, state_dir
from gkgate.hosts.host import INHERIT, Host

TIERS = ("opus", "sonnet", "haiku", "fable")

_MODEL = re.compile(r"[\w@][^\x00-\x1f\x7f]{0,199}")  # never something that a host reads as an option


def models_file(host: Host) -> str:
    return f"{STATE_DIR}/models.{host.id}.json"


def model_map(root: Path, host: Host) -> dict[str, str]:
    return {tier: host.default_model(tier) for tier in TIERS} | overrides(root, host)


def model_for(root: Path, host: Host, tier: str | None) -> str | None:
    """The name to give the host, or None to leave the choice to it."""
    if not tier:
        return None
    model = model_map(root, host).get(tier, tier)
    return None if model == INHERIT else model


def overrides(root: Path, host: Host) -> dict[str, str]:
    path = models_file(host)
    hint = f"correct it, or start again with `gk models {host.id} reset`"
    try:
        saved = json.loads(Disk(root).read(path, MIB) or b"{}")
    except (ValueError, RecursionError) as error:
        raise GkError("MODELS_INVALID", f"{path} is not JSON: {error}", hint) from None
    if not isinstance(saved, dict):
        raise GkError("MODELS_INVALID", f"{path} must map tiers to model names", hint)
    saved.pop("format", None)
    try:
        return {tier: _checked(host, tier, model) for tier, model in saved.items()}
    except GkError as error:
        raise GkError("MODELS_INVALID", f"{path}: {error.message}", hint) from None


def set_models(root: Path, host: Host, pairs: list[str]) -> dict[str, str]:
    """Save `tier=model` pairs over the earlier ones."""
    given = {}
    for pair in pairs:
        tier, equals, model = pair.partition("=")
        if not equals:
            raise GkError("map", f"'{pair}' is not TIER=MODEL", "for example: --map opus=NAME,haiku=NAME")
        given[tier.strip()] = _checked(host, tier.strip(), model)
    with locked(state_dir(root)):
        saved = overrides(root, host) | given
        text = json.dumps({"format": 1} | saved, indent=2, ensure_ascii=False) + "\n"
        write_atomic(root / models_file(host), text.encode())
    return saved


def reset_models(root: Path, host: Host) -> None:
    own_folder(root, STATE_DIR)
    (root / models_file(host)).unlink(missing_ok=True)


def _checked(host: Host, tier: str, model: object) -> str:
    if tier not in TIERS:
        hint = did_you_mean(tier, TIERS, f"the tiers are {', '.join(TIERS)}")
        raise GkError("map", f"there is no tier '{tier}'", hint)
    if isinstance(model, str):
        model = model.strip()
        if model.lower() in ("", "auto", INHERIT):  # GraphKit's spellings of "the host decides"
            return INHERIT
        if _MODEL.fullmatch(model) and model.isprintable():
            host.check_model(model)
            return model
    raise GkError("map", f"{model!r} is not the name of a model")
