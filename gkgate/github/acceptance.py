"""What the label on a pull request accepts: exactly what the report listed when a person added it."""

import json
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from gkgate.evidence.change import Acceptance
from gkgate.github.runner import Trigger

if TYPE_CHECKING:
    from gkgate.github.pull_request import PullRequest

_FORMAT = 1


class Memo(NamedTuple):
    """What one report leaves for the next. It is hidden in the comment, and kept in the cache."""

    run: tuple[int, str] = (0, "")  # the workflow run's id, and when the job began; a later one is greater
    head: str = ""
    listed: Sequence[str] = ()  # the ids of the report's questions
    accepted: Mapping[str, str] = MappingProxyType({})  # question ids, each with who accepted it

    def to_json(self) -> bytes:
        return json.dumps({"format": _FORMAT, **self._asdict(), "accepted": dict(self.accepted)}).encode()

    @classmethod
    def from_json(cls, raw: bytes) -> "Memo | None":
        try:
            data = json.loads(raw)
            run = (int(data["run"][0]), str(data["run"][1]))
            memo = cls(run, data["head"], list(data["listed"]), dict(data["accepted"]))
        except (ValueError, KeyError, TypeError, IndexError):
            return None
        return memo if data.get("format") == _FORMAT else None


class Labelling(NamedTuple):
    by: str
    is_bot: bool
    time: str


def acceptance_of(trigger: Trigger, label: str, memo: Memo | None, api: "PullRequest | None") -> Acceptance:
    """`memo` is the last report's. To take the label off withdraws all that it accepted."""
    payload = trigger.payload
    event = payload.get("action") if (payload.get("label") or {}).get("name") == label else None
    has_history = memo is not None and bool(memo.listed or memo.accepted)
    if event == "unlabeled" or not (has_history or event == "labeled"):
        return Acceptance()
    labels = api.labels() if api else None
    if labels is None and "labels" in payload["pull_request"] and event != "labeled":
        labels = [each["name"] for each in payload["pull_request"]["labels"]]
    if labels is not None and label not in labels:
        return Acceptance()

    labelling = _new_labelling(trigger, label, event == "labeled", memo, api)
    accepted = dict(memo.accepted) if memo else {}
    if labelling is None or labelling.is_bot:
        return Acceptance(by_question=accepted)
    who = f"{labelling.by} (label {label})" if labelling.by else f"the label {label}"
    if memo is None:
        return Acceptance(everything_by=who)
    return Acceptance(by_question=dict.fromkeys(memo.listed, who) | accepted)


def _new_labelling(
    trigger: Trigger, label: str, is_this_event: bool, memo: Memo | None, api: "PullRequest | None"
) -> Labelling | None:
    """One since the last report. Its own run may have been cancelled in favour of this one."""
    if is_this_event and (memo is None or memo.run[0] <= trigger.run_id):
        sender = trigger.payload.get("sender") or {}
        return Labelling(sender.get("login", ""), sender.get("type") == "Bot", "")
    if memo is None or api is None or set(memo.listed) <= set(memo.accepted):
        return None
    last = api.last_labelling(label)
    return last if last and last.time > memo.run[1] else None
