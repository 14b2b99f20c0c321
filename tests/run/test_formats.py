"""The ledger's types, its schema and what is written agree."""

from pathlib import Path

from gkgate.formats.schema import load_schema
from gkgate.run import ledger
from tests.run.driving import report, start
from tests.run.stored import check_ledgers


def test_the_types_have_the_fields_of_the_schema():
    rules = load_schema("ledger").rules
    events = (ledger.StartEvent, ledger.OutcomeEvent, ledger.ResumeEvent)
    assert {field for event in events for field in event.__annotations__} == set(rules["properties"])
    for part, kind in {
        "meta": ledger.RunMeta,
        "end": ledger.RunSummary,
        "advisor": ledger.AdvisorCall,
    }.items():
        assert set(kind.__annotations__) == set(rules["$defs"][part]["properties"]) - {"checksum"}


def test_what_gk_run_writes_fits_the_schema(repo):
    first = start(repo, {"a": {}, "b": {"depend_on": ["a"]}})
    report(repo, "b")  # too early
    report(repo, "a", status="started")
    report(repo, "a", "--tokens", "5", "--cost-usd", "0.5", "--wave", "1", "--notes", "n", "--evidence", "k")
    report(repo, "b", "--duration-ms", "3", status="fail")
    repo.gk("run", "end")
    repo.gk("run", "resume", first)
    assert check_ledgers(repo.path / ".graphkit/runs") == {
        "meta.json",
        "end.json",
        "trace.jsonl",
        "inherited.jsonl",
    }


def test_the_ledger_of_the_first_release_fits_the_schema():
    runs = Path(__file__).parents[1] / "stored/v1/graphkit/runs"
    assert check_ledgers(runs) == {"meta.json", "end.json", "trace.jsonl"}
