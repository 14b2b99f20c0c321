"""What the label on a pull request accepts: exactly what the report listed when a person added it."""

import json
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from gkgate.evidence.change import Acceptance
from gkgate.github.runner import Trigger

if TYPE_CHECKING:
    from gkgate.github.pull_request import PullRequest

_FORMAT = 1
_TO_SECONDS = len("2000-01-01T00:00:00")  # GitHub gives no finer times


class Memo(NamedTuple):
    """What one report leaves for the next. It is hidden in the comment, and kept in the cache."""

    run: tuple[int, str] = (0, "")  # the workflow run's id, and when the job began; a later one is greater
    head: str = ""
    # The ids of the report's questions, each with the run and the time that first listed it.
    listed: Mapping[str, tuple[int, str]] = MappingProxyType({})
    accepted: Mapping[str, str] = MappingProxyType({})  # question ids, each with who accepted it
    since: str = ""  # when the pull request got its first report

    def to_json(self) -> bytes:
        return json.dumps({"format": _FORMAT, **self._asdict()}, default=dict).encode()

    @classmethod
    def from_json(cls, raw: bytes) -> "Memo | None":
        try:
            data = json.loads(raw)
            run = (int(data["run"][0]), str(data["run"][1]))
            listed = {asked: (int(by), str(time)) for asked, (by, time) in data["listed"].items()}
            memo = cls(run, data["head"], listed, dict(data["accepted"]), data["since"])
        except (ValueError, KeyError, TypeError, IndexError, AttributeError):
            return None
        return memo if data.get("format") == _FORMAT else None


class Labelling(NamedTuple):
    by: str
    is_bot: bool
    time: str


def acceptance_of(trigger: Trigger, label: str, memo: Memo | None, api: "PullRequest | None") -> Acceptance:
    """`memo` is the last report's. To take the label off withdraws all that it accepted."""
    payload = trigger.payload
    event = None
    if (payload.get("label") or {}).get("name") == label:
        event = payload.get("action")
    has_history = memo is not None and bool(memo.listed or memo.accepted)
    if event == "unlabeled" or not (has_history or event == "labeled"):
        return Acceptance()
    if _is_taken_off(trigger, label, event == "labeled", api):
        return Acceptance()

    accepted = dict(memo.accepted) if memo else {}
    labelling = _labelling(trigger, label, event == "labeled", memo, api)
    if labelling is None or labelling.is_bot:
        return Acceptance(by_question=accepted)
    if labelling.by:
        who = f"{labelling.by} (label {label})"
    else:
        who = f"the label {label}"
    if memo is None:
        return Acceptance(everything_by=who)
    seen = _seen_by(labelling, memo, trigger if event == "labeled" else None)
    return Acceptance(by_question=dict.fromkeys(seen, who) | accepted)


def _is_taken_off(trigger: Trigger, label: str, is_this_event: bool, api: "PullRequest | None") -> bool:
    labels = api.labels() if api else None
    pull_request = trigger.payload["pull_request"]
    if labels is None and "labels" in pull_request and not is_this_event:
        labels = [each["name"] for each in pull_request["labels"]]
    return labels is not None and label not in labels


def _labelling(
    trigger: Trigger, label: str, is_this_event: bool, memo: Memo | None, api: "PullRequest | None"
) -> Labelling | None:
    """Another event asks for the last one, because the label's own run may have been cancelled."""
    if is_this_event:
        sender = trigger.payload.get("sender") or {}
        time = trigger.payload["pull_request"].get("updated_at", "")
        return Labelling(sender.get("login", ""), sender.get("type") == "Bot", time)
    is_anything_open = memo is not None and not memo.listed.keys() <= memo.accepted.keys()
    return api.last_labelling(label) if api and is_anything_open else None


def _seen_by(labelling: Labelling, memo: Memo, own_run: Trigger | None) -> list[str]:
    """The questions that a report had listed by then. A run still at work may have added others since."""
    when = labelling.time[:_TO_SECONDS]
    if own_run is None:
        return [asked for asked, (_, time) in memo.listed.items() if time[:_TO_SECONDS] <= when]
    # A label that comes with the opening of the pull request is for its first report.
    is_in_advance = when < memo.since[:_TO_SECONDS]
    newest_run = own_run.run_id - 1 if own_run.attempt > 1 else own_run.run_id
    listed = {asked: time for asked, (run, time) in memo.listed.items() if run <= newest_run}
    return [asked for asked, time in listed.items() if is_in_advance or time[:_TO_SECONDS] <= when]
