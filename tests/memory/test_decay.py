import json
import math
import time

import pytest

from gkgate.memory.adding import capture_file
from tests.memory.helpers import DAY, add, changes, days_ago, found, note, only_additions, states


@pytest.fixture
def aged(repo):
    note(repo, "fresh", "kiwi", created_at=days_ago(0))
    note(repo, "stale", "lime", created_at=days_ago(60), generated={"by": "process:memory-persist"})
    note(repo, "gone", "fig", expired=True, status="deprecated", valid_to=days_ago(3))
    note(repo, "replaced", "fig", superseded_by="fresh")
    note(repo, "team/kept", "pear", created_at=days_ago(600), type="evidence")
    repo.commit()
    return repo


def test_the_score_is_graphkits(repo):
    note(
        repo,
        "a",
        "[[b]]",
        salience=0.8,
        tags=["x"],
        use_count=4,
        last_used_at=days_ago(7),
        created_at=days_ago(99),
    )
    (traced,) = repo.json("memory", "trace")["memories"]
    assert traced["score"] == pytest.approx(0.8 * 2 / 3 * (1 + math.log10(5)) * 0.5**0.5 / 2, abs=1e-3)


def test_decay_hides_and_logs_but_never_deletes(aged):
    data = aged.json("memory", "trace")
    actions = {"fresh": "kept", "stale": "newly-expired", "gone": "already-expired", "replaced": "superseded"}
    assert {entry["id"]: entry["action"] for entry in data["memories"]} == actions
    assert [data[key] for key in ("total", "live", "expired", "newly_expired", "superseded")] == [
        4,
        1,
        2,
        1,
        1,
    ]
    logged = map(json.loads, aged.read(".graphkit/.trace-log").splitlines())
    assert {line["id"]: line["action"] for line in logged} == actions
    assert only_additions(aged) and not any("trace-log" in line for line in changes(aged))
    aged.commit()
    assert found(aged.clone(), "lime pear") == ["kept"]
    assert aged.json("memory", "trace")["newly_expired"] == 0
    assert changes(aged) == []


def test_a_dry_run_records_nothing(aged):
    found(aged, "kiwi")
    assert "would expire  stale" in aged.gk("memory", "trace", "--dry-run")
    assert changes(aged) == [] and states(aged)["stale"] == "live"
    assert not (aged.path / ".graphkit/.trace-log").exists()


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_a_recalled_note_does_not_fade(aged, options):
    found(aged, "lime")
    assert aged.json("memory", "trace", *options)["newly_expired"] == 0


def test_touch_brings_back_what_gk_or_graphkit_expired(aged):
    aged.gk("memory", "trace")
    for note_id in ("stale", "gone"):
        aged.gk("memory", "touch", note_id)
    aged.gk("memory", "trace")
    assert sorted(found(aged, "lime fig")) == ["gone", "stale"]


def test_a_manual_policy_lets_nothing_fade(aged):
    aged.graph(extra="topology_config:\n  memory: {expire_policy: manual}\n")
    assert aged.json("memory", "trace")["newly_expired"] == 0
    aged.graph(extra="topology_config:\n  memory: {expire_policy: manaul}\n")
    assert "expire_policy" in aged.gk("memory", "trace", code=1)
    assert states(aged)["stale"] == "live"


def test_what_someone_added_stays_unless_it_says_so_and_captured_evidence_fades(repo, monkeypatch):
    note(repo, "typed", "kiwi", created_at=days_ago(1), salience=0.1)
    note(repo, "signed", "kiwi", created_at=days_ago(1), generated={"by": "human:ada"})
    note(repo, "pinned", "kiwi", created_at=days_ago(1), type="evidence", fades=False)
    added = add(repo, "Deploys need a ticket", "--source", "ops.md")
    passing = add(repo, "Staging is down", "--fades")
    repo.write("report.md", "12 passed")
    captured = capture_file(repo.path, "report.md").note.id
    next_year = time.time() + 365 * DAY
    monkeypatch.setattr(time, "time", lambda: next_year)
    repo.gk("memory", "trace")
    staying = dict.fromkeys(("typed", "signed", "pinned", added), "live")
    assert states(repo) == staying | {passing: "expired", captured: "expired"}
