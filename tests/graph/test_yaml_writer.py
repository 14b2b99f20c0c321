import random

import yaml

from gkgate.formats.schema import Schema
from gkgate.formats.yaml_reader import parse
from gkgate.formats.yaml_writer import to_yaml

PIECES = [
    *("on", "no", "null", "~", "1.10", "0123", "1e5", "true", "2026-01-02", "-", "?", "#", ": ", "'", '"'),
    *(
        " ",
        "\n",
        "\t",
        "\r",
        "\x85",
        "\u2028",
        "\x1b",
        "\ufeff",
        "日本",
        "🙂",
        "{{p}}",
        "*a",
        "---",
        "word " * 30,
    ),
]


def random_value(rng, depth=0):
    def text():
        return "".join(rng.choices(PIECES, k=rng.randrange(4)))

    kind = rng.randrange(5 if depth < 3 else 3)
    if kind == 3:
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind == 4:
        return {text(): random_value(rng, depth + 1) for _ in range(rng.randrange(4))}
    return text() if kind else rng.choice([None, True, 0, -3, 1.5])


def test_any_value_reads_back_unchanged_in_gk_and_in_pyyaml():
    rng = random.Random(1)
    for _ in range(1500):
        value = {"top": random_value(rng)}
        text = to_yaml(value)
        assert Schema({}).typed(parse(text)[0]) == value, text
        assert yaml.load(text, yaml.CSafeLoader) == value, text


def test_unquoted_scalars_stay_as_they_were_written():
    text = "a: 1.10\nb: '1.10'\nc: [1e5, true, x]\nd: null\n"
    assert to_yaml(parse(text)[0]) == text
    assert to_yaml(parse("e:\n")[0]) == "e: null\n"


def test_the_layout_is_the_one_that_people_write():
    value = {"z": {"objective": "One.\nTwo.\n", "depend_on": ["a", "b"], "refs": [{"path": "x"}]}}
    expected = "z:\n  objective: |\n    One.\n    Two.\n  depend_on: [a, b]\n  refs:\n    - path: x\n"
    assert to_yaml(value) == expected
