"""The circumstances of one verdict."""

from collections.abc import Collection, Mapping
from types import MappingProxyType
from typing import NamedTuple

from gkgate.evidence.change import Change
from gkgate.evidence.record import Record
from gkgate.evidence.results import Results, Slot


class Terms(NamedTuple):
    change: Change | None = None
    ran: Collection[str] = ()  # ids of the records and results that this invocation or workflow made
    rerun: bool = False  # trust no other run of a command
    merged: bool = False  # nobody can add evidence to this commit, so only what CI runs must be fresh
    landed: bool = False  # the default branch has this commit, and so has settled its old rejections
    in_ci: bool = False
    is_for_run: bool = False  # a run's own verdict goes by its ledger, not by how earlier runs ended
    results: Results | None = None  # by default, this clone's
    refused: Mapping[str, str] = MappingProxyType({})  # by key: why its command could not be run

    def result(self, slot: Slot) -> Record | None:
        found = self.results.find(slot) if self.results else None
        if found and self.rerun and found["id"] not in self.ran:
            return None
        return found

    def is_due(self, result: Record | None) -> bool:
        """A failure is never reused, so that running again clears a flake."""
        return result is None or (result["outcome"] == "fail" and result["id"] not in self.ran)
