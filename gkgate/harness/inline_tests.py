"""Putting the base's tests back into source files: doctests, Rust's tests and vitest's in-source ones.

The patterns here only find where such a test begins and ends. They need no parser, which would have to know
the project's version of each language.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_PYTHON_TOKEN = re.compile(
    r"^(?P<indent>[ \t]*)(?:async +)?(?:def|class) +(?P<name>\w+)"
    r"""|(?P<long>\b[rRuU]|)(?P<quotes>\"\"\"|''')(?:\\.|[^\\])*?(?P=quotes)"""
    r"""|#[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""",
    re.MULTILINE | re.DOTALL,
)
# Up to the next example, blank line or closing quotes.
_DOCTEST_EXAMPLE = re.compile(r"""^[ \t]*>>> .*(?:\n[ \t]*(?!>>> |\"\"\"|''')\S.*)*""", re.MULTILINE)
_RUST_ITEM = re.compile(
    r"(?P<attributes>(?:^[ \t]*#\[.*\]\s*)+)(?:pub\S* +)?(?:async +)?(?P<name>(?:mod|fn) +\w+)", re.MULTILINE
)
_RUST_TEST_MARK = re.compile(r"#\[(\w+::)*(rs)?test\b|#\[cfg\((all\()?test\b")
_RUST_DOC_COMMENT = re.compile(r"(?:^[ \t]*//[/!].*\n)+", re.MULTILINE)
_VITEST_BLOCK = re.compile(r"^if *\(import\.meta\.vitest\)", re.MULTILINE)
_BRACE_OR_TEXT = re.compile(
    r"""\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\\n])*'(?!\w)|`(?:\\.|[^`\\])*`|//[^\n]*|/\*.*?\*/|[{};]""",
    re.DOTALL,
)


class Block(NamedTuple):
    """A docstring, a module of tests, or a test that stands by itself."""

    path: str
    name: str
    start: int
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def with_base_tests(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    """The files of `new` that have lost or altered a test of `old`, with that test as it was.

    Both hold the text of the changed source files by path, and `new` lacks those that are deleted.
    """
    earlier = {(block.path, block.name): block for path in old for block in _blocks(path, old[path])}
    now = {(block.path, block.name): block for path in new for block in _blocks(path, new[path])}
    arrivals = [block for place, block in now.items() if place not in earlier]
    homes = {part: block.path for block in now.values() for part in _parts(block)}
    replaced: dict[Block, str] = {}
    mixed: dict[str, str] = {}
    for place, block in earlier.items():
        successor = now.get(place) or _moved(block, arrivals)
        if _is_kept(block, successor, homes):
            continue
        if successor:
            replaced[successor] = block.text
        elif block.path in new and not block.path.endswith(".py"):  # the roll call misses a lost doctest
            mixed[block.path] = f"{mixed.get(block.path, new[block.path])}\n{block.text}\n"
    for block in sorted(replaced, key=lambda block: block.start, reverse=True):
        text = mixed.get(block.path, new[block.path])
        mixed[block.path] = text[: block.start] + replaced[block] + text[block.end :]
    for path, lost in _lost_rust_examples(old, new):
        mixed[path] = mixed.get(path, new[path]) + lost
    return mixed


def _blocks(path: str, text: str) -> list[Block]:
    if path.endswith(".py"):
        return list(_docstrings(path, text)) if ">>> " in text else []
    if path.endswith(".rs"):
        return list(_rust_tests(path, text, 0))
    starts = [found.start() for found in _VITEST_BLOCK.finditer(text)]
    return [Block(path, str(count), start, _item_at(text, start)) for count, start in enumerate(starts)]


def _docstrings(path: str, text: str) -> Iterator[Block]:
    """Each is named after the classes and functions that it comes under."""
    owners: list[tuple[int, str]] = []  # each with its depth
    counts: dict[str, int] = {}
    for token in _PYTHON_TOKEN.finditer(text):
        if token["name"]:
            depth = len(token["indent"])
            owners = [*(owner for owner in owners if owner[0] < depth), (depth, token["name"])]
        elif token["quotes"] and ">>> " in token[0]:
            name = ".".join(name for _, name in owners)
            counts[name] = counts.get(name, 0) + 1
            yield Block(path, f"{name} {counts[name]}", token.start(), token[0])


def _rust_tests(path: str, text: str, position: int) -> Iterator[Block]:
    """The outermost items from `position` on that exist only for testing."""
    for found in _RUST_ITEM.finditer(text, position):
        if found.start() >= position and _RUST_TEST_MARK.search(found["attributes"]):
            item = text[found.start() : found.end()] + _item_at(text, found.end())
            position = found.start() + len(item)
            yield Block(path, found["name"], found.start(), item)


def _item_at(text: str, start: int) -> str:
    """Up to the brace that closes its first, or to a semicolon before any."""
    depth = 0
    for token in _BRACE_OR_TEXT.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0 and token[0] in ("}", ";"):
            return text[start : token.end()]
    return text[start:]


def _moved(block: Block, arrivals: list[Block]) -> Block | None:
    """Many modules are named `tests`, so one of them must also share most of its lines."""
    lines = set(map(str.strip, block.text.splitlines()))
    for other in arrivals:
        if other.name != block.name:
            continue
        shared = lines.intersection(map(str.strip, other.text.splitlines()))
        if len(shared) * 2 > len(lines):
            return other
    return None


def _parts(block: Block) -> list[str]:
    """The block's examples or test functions, without their layout."""
    if block.path.endswith(".py"):
        return [re.sub(r"(?m)^[ \t]+|\r", "", text) for text in _DOCTEST_EXAMPLE.findall(block.text)]
    return [" ".join(text.split()) for text in _functions(block) or [block.text]]


def _functions(block: Block) -> list[str]:
    if not block.name.startswith("mod "):
        return []
    return [test.text for test in _rust_tests(block.path, block.text, block.text.index(block.name))]


def _is_kept(block: Block, successor: Block | None, homes: Mapping[str, str]) -> bool:
    """Whether its tests are as they were, though others may have joined. `homes` has each test's file."""
    parts = _parts(block)
    kept = _parts(successor) if successor else []
    if block.path.endswith(".py"):  # an example sees what those before it did
        return kept[: len(parts)] == parts
    gone = set(parts).difference(kept)
    if gone:  # they may have moved to another file, with the code that they test
        return all(homes.get(part, block.path) != block.path for part in gone)
    return successor is not None and _around_tests(block) == _around_tests(successor)


def _around_tests(block: Block) -> list[str]:
    """The module's attributes, imports and helpers."""
    text = block.text
    for function in _functions(block):
        text = text.replace(function, "")
    return text.split()


def _lost_rust_examples(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """An example in a doc comment uses the crate from outside, so any item can carry it."""
    kept = {example for path in new if path.endswith(".rs") for example in _rust_examples(new[path])}
    for path in new:
        examples = _rust_examples(old.get(path, "")) if path.endswith(".rs") else []
        lines = [line for example in examples if example not in kept for line in example.splitlines()]
        if lines:
            comment = "".join(f"///{line}\n" for line in lines)
            yield path, f"\n{comment}#[cfg(doctest)]\npub struct ExamplesOfTheBase;\n"


def _rust_examples(text: str) -> list[str]:
    comments = [re.sub(r"(?m)^[ \t]*//[/!]", "", found) for found in _RUST_DOC_COMMENT.findall(text)]
    return [example for comment in comments for example in re.findall(r"(?s) ?```.*?```", comment)]
