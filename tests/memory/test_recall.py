import os
import random
import shutil
import sys
import time

import pytest

from gkgate.formats.schema import load_schema
from gkgate.memory.runs import recall_notes, recall_prompt, run_ended
from gkgate.memory.settings import DEFAULTS
from tests.memory.helpers import MEMORY, add, changes, days_ago, found, note
from tests.support import GK

CACHE = ".graphkit/cache/memory"


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("The workers were retrying", "Why does a worker retry?"),
        ("We built and wrote it", "build"),
        ("Call refreshAccessToken first", "refresh_access_token"),
        ("Set max_retry_count low", "retry"),
        ("The HTTPServer class", "server"),
        ("Hosted on GitHub", "github"),
        ("See src/billing/invoice.py", "invoice.py"),
        ("Authentication is slow", "auth"),
        ("The database is full", "db"),
        ("Written in C++", "c++"),
        ("Le déploiement échoue", "deploiement"),
        ("Le de\u0301ploiement", "déploiement"),
        ("Die Datenbanken sind groß", "Datenbank GROSS"),
        ("Las migraciones fallan", "migración"),
        ("Ошибки миграции базы", "ошибка"),
        ("数据库迁移必须先备份", "如何迁移"),
        ("デプロイは金曜日に禁止", "デプロイ"),
        ("使用Redis缓存", "redis"),
        ("배포는 금요일에 금지", "배포"),
        ("डेटाबेस धीमा है", "डेटाबेस"),
        ("قاعدة البيانات بطيئة", "بيانات"),
        ("ฐานข้อมูลช้ามาก", "ข้อมูล"),
    ],
)
def test_words_meet_in_any_form(folder, text, query):
    note(folder, "right", text)
    note(folder, "wrong", "Why is it that C does nothing? डर")
    assert found(folder, query) == ["right"]


@pytest.mark.parametrize(
    "query", ['"', "AND OR NOT", "a*b (c", "body:x NEAR(", "'; DROP TABLE notes; --", "\udcff", "_"]
)
def test_a_query_is_never_syntax(folder, query):
    note(folder, "kiwi", "kiwi")
    assert found(folder, query) == []
    assert found(folder, f"{query} kiwi") == ["kiwi"]


@pytest.mark.parametrize(
    ("better", "worse", "query"),
    [
        (("kiwi", {"salience": 0.9}), ("kiwi", {"salience": 0.2}), "kiwi"),
        (("fruit", {"title": "kiwi"}), ("kiwi", {}), "kiwi"),
        (("fruit", {"tags": ["kiwi"]}), ("kiwi", {}), "kiwi"),
    ],
)
def test_ranking(folder, better, worse, query):
    note(folder, "b", better[0], **better[1])
    note(folder, "a", worse[0], **worse[1])  # would win a tie
    assert found(folder, query) == ["b", "a"]


def test_hidden_notes_are_not_recalled(folder):
    note(folder, "live", "kiwi", valid_from=days_ago(1), valid_to=days_ago(-1))
    note(folder, "early", "kiwi", valid_from=days_ago(-1))
    note(folder, "late", "kiwi", valid_to=days_ago(1))
    note(folder, "deprecated", "kiwi", status="deprecated")
    note(folder, "old", "kiwi", superseded_by="elsewhere")
    for number in range(250):
        note(folder, f"expired-{number}", "kiwi kiwi", expired=True)
    assert found(folder, "kiwi") == ["live"]


def test_linked_notes_fill_spare_places(folder):
    note(folder, "hit", "kiwi, see [[out]], [[gone]] and src/a.py; this and/or that", source="s")
    note(folder, "out", "one")
    note(folder, "in", "two [[hit|the kiwi note]]".replace("kiwi", "first"))
    note(folder, "path", "about src/a.py.")
    note(folder, "source", "three", source="s")
    note(folder, "gone", "four", expired=True)
    note(folder, "unrelated", "five and/or six")
    data = folder.json("memory", "recall", "kiwi", "--limit", 9)
    assert {hit["id"]: hit["linked"] for hit in data["results"]} == {
        "hit": False,
        **dict.fromkeys(("out", "in", "path", "source"), True),
    }
    assert data["linked"] == 4
    assert found(folder, "kiwi", "--limit", 3) == ["hit", "out", "in"]


def test_explain_adds_up(folder):
    note(folder, "a", "kiwi lime", salience=1)
    (hit,) = folder.json("memory", "recall", "kiwi", "lime", "--explain")["results"]
    assert hit["explain"]["factors"] == {"salience": 1.5}
    assert hit["score"] == pytest.approx(1.5 * sum(hit["explain"]["parts"].values()), abs=1e-3)
    assert "[kiwi 0.29 + lime 0.29] * salience" in folder.gk("memory", "recall", "kiwi lime", "--explain")


def test_the_limit_comes_from_the_option_or_the_graph(repo):
    for number in range(7):
        note(repo, f"n{number}", "kiwi")
    assert len(found(repo, "kiwi")) == 5
    repo.graph(extra="topology_config:\n  memory: {recall_topk: 2}\n")
    assert len(found(repo, "kiwi")) == 2
    assert len(found(repo, "kiwi", "--limit", 6)) == 6
    assert repo.json("memory", "recall", code=2)["code"] == "MISSING_ARG"


def test_defaults_are_the_schemas():
    schema, graph = load_schema("graph"), {"topology_config": {"memory": {}}}
    schema.fill_defaults(graph)
    assert DEFAULTS.items() <= graph["topology_config"]["memory"].items()


def test_uses_stay_local_until_a_run_ends(repo):
    note(repo, "a", "kiwi")
    repo.commit()
    assert [hit.line() for hit in recall_notes(repo.path, "kiwi", 5)] == ["[a] kiwi"]
    repo.gk("memory", "touch", "a")
    assert changes(repo) == []
    run_ended(repo.path)
    repo.commit()
    assert repo.clone().json("memory", "show", "a")["use_count"] == 3
    run_ended(repo.path)
    assert changes(repo) == []


def test_the_prompts_section_lists_the_notes_or_says_none(folder):
    note(folder, "a", "kiwi")
    assert recall_prompt(folder.path, "kiwi", 5) == "\n\n## Recalled notes\n\n- [a] kiwi"
    assert recall_prompt(folder.path, "lime", 5) == "\n\n## Recalled notes\n\nNone."


def test_recall_from_the_cache_imports_no_parser_and_no_git_library(repo):
    note(repo, "a", "kiwi")
    time.sleep(0.03)
    found(repo, "kiwi")
    done = repo.run(sys.executable, "-X", "importtime", GK, "memory", "recall", "kiwi")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "kiwi" in done.stdout
    assert not imported & {"yaml", "pygit2", "jsonschema_rs", "gkgate.memory.consolidate"}


def test_a_sound_cache_of_another_format_is_rebuilt(folder, monkeypatch):
    note(folder, "a", "kiwi")
    time.sleep(0.03)
    with monkeypatch.context() as older:
        older.setattr("gkgate.memory.index._FORMAT", 1)
        older.setattr("gkgate.memory.indexing.terms", lambda text: ["lime"])
        assert found(folder, "lime") == ["a"]
    assert (found(folder, "kiwi"), found(folder, "lime")) == (["a"], [])


def test_an_edit_that_keeps_size_and_time_is_noticed(folder):
    path = note(folder, "a", "kiwi")
    time.sleep(0.03)  # so that the cache trusts the stamp
    assert found(folder, "kiwi") == ["a"]
    before = path.stat()
    note(folder, "a", "lime")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (found(folder, "kiwi"), found(folder, "lime")) == ([], ["a"])


def test_a_checkout_is_noticed(repo):
    repo.git("switch", "-qc", "other")
    note_id = add(repo, "kiwi")
    repo.commit()
    for branch, expected in (("other", [note_id]), ("main", []), ("other", [note_id])):
        repo.git("switch", "-q", branch)
        assert found(repo, "kiwi") == expected
        assert changes(repo) == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"junk" * 999,
        lambda data: data[:9000],
        lambda data: data.replace(b"kiwi", b"kiwa"),
    ],
)
@pytest.mark.parametrize("file", ["index.db", "seal"])
def test_a_damaged_cache_is_rebuilt(folder, file, damage):
    note(folder, "a", "kiwi")
    time.sleep(0.03)
    found(folder, "kiwi")
    folder.write(f"{CACHE}/{file}", damage((folder.path / CACHE / file).read_bytes()))
    assert [hit["text"] for hit in folder.json("memory", "recall", "kiwi")["results"]] == ["kiwi"]


def test_recall_works_where_nothing_can_be_written(folder):
    note(folder, "a", "kiwi")
    folder.write(".graphkit/cache", "not a folder")
    folder.write(".graphkit/journal", "not a folder")
    assert found(folder, "kiwi") == ["a"]


@pytest.mark.parametrize("seed", range(3))
def test_an_updated_cache_answers_like_a_new_one(folder, seed):
    rng, words = random.Random(seed), ["kiwi", "lime", "plum", "pear", "fig", "[[n1]]"]
    for _ in range(25):
        name = f"n{rng.randrange(8)}"
        extra = rng.choice([{}, {}, {"expired": True}, {"supersedes": [f"n{rng.randrange(8)}"]}, {"tags": 3}])
        note(folder, name, " ".join(rng.choices(words, k=4)), **extra)
        (folder.path / MEMORY / f"n{rng.randrange(16)}.md").unlink(missing_ok=True)
        found(folder, "kiwi")
    updated = folder.json("memory", "recall", "kiwi plum", "--explain")
    shutil.rmtree(folder.path / CACHE)
    assert updated["results"] and folder.json("memory", "recall", "kiwi plum", "--explain") == updated
