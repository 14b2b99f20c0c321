from pathlib import Path
from statistics import mean

import yaml

from gkgate.memory.runs import recall_notes
from tests.memory.helpers import days_ago, note


def test_recall_on_the_model_labelled_questions(folder):
    data = yaml.safe_load(Path(__file__).with_name("questions.yaml").read_text())
    names = {f"n{number}": name for number, name in enumerate(data["notes"])}  # ids must give nothing away
    for number, text in enumerate(data["notes"].values()):
        note(folder, f"n{number}", text, created_at=days_ago(100 - number))
    first, top_five = [], []
    for question, right in data["questions"].items():
        hits = [names[hit.id] for hit in recall_notes(folder.path, question, 5)]
        first.append(bool(hits) and hits[0] in right)
        top_five.append(len(set(hits) & set(right)) / len(right))
    assert mean(first) >= 0.85
    assert mean(top_five) >= 0.95
