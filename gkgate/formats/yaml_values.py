"""Values as `yaml_reader.parse` gives them: comparing, copying and merging."""

import json
from collections.abc import Iterator
from typing import Any

from gkgate.formats.findings import KeyPath
from gkgate.formats.yaml_reader import Bare

ABSENT: Any = object()


def as_parsed(value: Any) -> Any:
    """A copy in which nothing is shared, and JSON's numbers, booleans and null are bare words."""
    if isinstance(value, dict):
        return {key: as_parsed(each) for key, each in value.items()}
    if isinstance(value, list):
        return [as_parsed(each) for each in value]
    return value if isinstance(value, str) else Bare(json.dumps(value))


def differences(written: Any, wanted: Any, path: KeyPath = ()) -> Iterator[KeyPath]:
    """A bare `1` serves where the text "1" is wanted, since the schema decides; not the other way round."""
    if isinstance(written, dict) and isinstance(wanted, dict):
        for key in written | wanted:
            yield from differences(written.get(key, ABSENT), wanted.get(key, ABSENT), (*path, key))
    elif isinstance(written, list) and isinstance(wanted, list) and len(written) == len(wanted):
        for index, pair in enumerate(zip(written, wanted, strict=True)):
            yield from differences(*pair, (*path, index))
    elif written != wanted or (isinstance(wanted, Bare) and not isinstance(written, Bare)):
        yield path


def same(written: Any, wanted: Any) -> bool:
    return next(differences(written, wanted), None) is None


def renames(before: dict[str, Any], after: dict[str, Any]) -> dict[str, str]:
    """A key that went, where one that came has taken its place."""
    return {
        old: new for old, new in zip(before, after, strict=False) if old not in after and new not in before
    }


def merged(base: Any, ours: Any, theirs: Any, lost: list[tuple[KeyPath, Any]], path: KeyPath = ()) -> Any:
    """Both sides' changes to `base`. Where they clash `theirs` wins, and ours is added to `lost`."""
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    if isinstance(ours, dict) and isinstance(theirs, dict):
        base = base if isinstance(base, dict) else {}
        renamed = renames(base, ours)
        keys: list[Any] = [*(name for key in theirs for name in (renamed.get(key, key), key)), *ours]
        values = {
            key: merged(
                base.get(key, ABSENT), ours.get(key, ABSENT), theirs.get(key, ABSENT), lost, (*path, key)
            )
            for key in dict.fromkeys(keys)
        }
        return {key: value for key, value in values.items() if value is not ABSENT}
    lost.append((path, ours))
    return theirs
