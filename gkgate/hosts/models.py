"""Which model each tier of a graph means on a host."""

import json
import re
from pathlib import Path

from gkgate.base.errors import GkError, did_you_mean
from gkgate.base.files import MIB, Disk, locked, write_atomic
from gkgate.git.project import STATE_DIR, own_folder, state_dir
from gkgate.hosts.catalog import Host

TIERS = ("opus", "sonnet", "haiku", "fable")
INHERIT = "inherit"  # the model that the user has chosen in the host

_MODEL = re.compile(r"[\w@][^\x00-\x1f\x7f]{0,199}")  # never something that a host reads as an option


def models_file(host: Host) -> str:
    return f"{STATE_DIR}/models.{host.id}.json"


def model_map(root: Path, host: Host) -> dict[str, str]:
    """Only Claude Code has names that outlive a model's release; other hosts inherit until told."""
    return {tier: tier if host.id == "claude" else INHERIT for tier in TIERS} | overrides(root, host)


def model_for(root: Path, host: Host, tier: str | None) -> str | None:
    """The name to give the host, or None to leave the choice to it."""
    model = model_map(root, host).get(tier, tier) if tier else INHERIT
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
        return _checked(host, saved)
    except GkError as error:
        raise GkError("MODELS_INVALID", f"{path}: {error.message}", hint) from None


def set_models(root: Path, host: Host, pairs: list[str]) -> dict[str, str]:
    """Save `tier=model` pairs over the earlier ones."""
    for pair in pairs:
        if "=" not in pair:
            raise GkError("map", f"'{pair}' is not TIER=MODEL", "for example: --map opus=NAME,haiku=NAME")
    split = (pair.partition("=") for pair in pairs)
    given = _checked(host, {tier.strip(): model for tier, _, model in split})
    with locked(state_dir(root)):
        saved = overrides(root, host) | given
        text = json.dumps({"format": 1} | saved, indent=2, ensure_ascii=False) + "\n"
        write_atomic(root / models_file(host), text.encode())
    return saved


def reset_models(root: Path, host: Host) -> None:
    own_folder(root, STATE_DIR)
    (root / models_file(host)).unlink(missing_ok=True)


def _checked(host: Host, given: dict[str, object]) -> dict[str, str]:
    models = {}
    for tier, written in given.items():
        model = written.strip() if isinstance(written, str) else written
        if tier not in TIERS:
            hint = did_you_mean(tier, TIERS, f"the tiers are {', '.join(TIERS)}")
            raise GkError("map", f"there is no tier '{tier}'", hint)
        if not isinstance(model, str) or not (
            model == "" or (_MODEL.fullmatch(model) and model.isprintable())
        ):
            raise GkError("map", f"{model!r} is not the name of a model")
        if model.lower() in ("", "auto", INHERIT):  # GraphKit's spellings of "the host decides"
            models[tier] = INHERIT
        elif host.id == "opencode" and "/" not in model:
            raise GkError(
                "map", f"OpenCode names a model PROVIDER/ID, not '{model}'", "see `opencode models`"
            )
        else:
            models[tier] = model
    return models
