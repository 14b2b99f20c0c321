"""The evidence report as one HTML file, with no script and nothing to fetch."""

import base64
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from urllib.parse import quote

from gkgate.evidence.verdict import KeyVerdict, Verdict
from gkgate.harness.outcomes import RetiredTest
from gkgate.report import scorecard
from gkgate.report.evidence_report import Exhibit, changed_title
from gkgate.report.terminal import printable
from gkgate.runners.cases import Case

GENERATOR = '<meta name="generator" content="gk">'
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"

_TONES = {"pass": "good", "warn": "mild", "skip": "idle", "block": "bad"}
_PLACES = {"block": 0, "warn": 1, "pass": 1, "skip": 2}  # of many packages, those that block come first
_DIFF_TONES = {"+": "good", "-": "bad"}


def _text(value: str) -> str:
    return escape(printable(value, keep_lines=True))


def _prose(message: str) -> str:
    parts = map(_text, scorecard.spans(message))
    return "".join(f"<code>{part}</code>" if index % 2 else part for index, part in enumerate(parts))


def _markdown(source: str) -> str:
    """HTML in the source stays text, unsafe links are dropped, and no image is fetched."""
    from markdown_it import MarkdownIt  # slow to import, and `gk evidence` has other commands

    parser = MarkdownIt("js-default").disable("image")
    rendered: str = parser.render(printable(source, keep_lines=True))
    return rendered


def _case_list(cases: Sequence[Case]) -> str:
    items = [
        f'<li><code>{_text(case.id)}</code> <span class="why">{_text(message)}</span></li>'
        for case, message in scorecard.with_messages(cases)
    ]
    listed = f'<ul class="tests">{"".join(items[: scorecard.MAX_ALIKE])}</ul>'
    rest = items[scorecard.MAX_ALIKE :]
    if not rest:
        return listed
    summary = f"<summary>and {len(rest)} more</summary>"
    return f'{listed}<details>{summary}<ul class="tests">{"".join(rest)}</ul></details>'


def _retired(group: list[RetiredTest]) -> str:
    listed = _case_list([test.case for test in group])
    lines = [f'<span class="{_DIFF_TONES.get(line[0], "")}">{_text(line)}</span>' for line in group[0].diff]
    if lines:
        return f'{listed}<pre class="diff" tabindex="0">{"".join(lines)}</pre>'
    return listed


def _findings(each: KeyVerdict) -> list[str]:
    """Why the key stands as it does: the reason, the tests and the files."""
    parts = []
    if each.reason:
        parts.append(f'<p class="reason">{_prose(each.reason)}</p>')
    if each.tests and each.tests.failures:
        parts += [f"<h3>Failed ({each.tests.failed})</h3>", _case_list(each.tests.failures)]
    for cause, tests in scorecard.retired_by_cause(each).items():
        parts.append(f"<h3>Retired: {_text(cause)} ({len(tests)})</h3>")
        parts += map(_retired, scorecard.alike(tests))
    if each.changed:
        names = _text("\n".join(each.changed))
        parts += [f"<h3>{changed_title(each)}</h3>", f'<pre tabindex="0">{names}</pre>']
    parts += [_note(line) for line in scorecard.explanation(each) if line != each.reason]
    if each.fix:
        parts.append(f"<p><b>Fix:</b> {_text(each.fix)}</p>")
    return parts


def _note(message: str) -> str:
    return f'<p class="note">{_prose(message)}</p>'


def _content(exhibit: Exhibit) -> str:
    each = exhibit.verdict
    if exhibit.image:
        source = f"data:image/{exhibit.image[0]};base64,{base64.b64encode(exhibit.image[1]).decode()}"
        return f'<img alt="Evidence for {_text(each.key)}" src="{source}">'
    if not exhibit.text.strip():
        return ""
    if each.proof and each.proof.path.lower().endswith((".md", ".markdown")):
        return f'<div class="document markdown" tabindex="0">{_markdown(exhibit.text)}</div>'
    plain = f'<pre tabindex="0">{_text(exhibit.text)}</pre>'
    if each.tests:  # the tests say more than the output does
        return f"<details><summary>Output</summary>{plain}</details>"
    return plain


def _section(number: int, exhibit: Exhibit, to_root: str) -> str:
    each = exhibit.verdict
    title = _text(each.label)
    parts = [f'<header><h2>{title}</h2><span class="tag">{scorecard.status(each)}</span></header>']
    if scorecard.facts(each):
        parts.append(f'<p class="facts">{_text(scorecard.facts(each))}</p>')
    if exhibit.criterion:
        parts.append(f'<div class="markdown">{_markdown(exhibit.criterion)}</div>')
    parts += [*_findings(each), _content(exhibit)]
    facts = [f"<dt>{name}</dt><dd>{_text(value)}</dd>" for name, value in exhibit.facts.items()]
    if exhibit.file:
        link = quote(f"{to_root}/{exhibit.file}", errors="surrogateescape")
        facts.append(f'<dt>file</dt><dd><a href="{link}" download>{_text(exhibit.file)}</a></dd>')
    if facts:
        parts.append(f"<dl>{''.join(facts)}</dl>")
    return f'<section id="key-{number}" class="{_TONES[each.level]}">{"".join(parts)}</section>'


def report_page(name: str, verdict: Verdict, shown: list[Exhibit], to_root: str, subtitle: str) -> str:
    """`to_root` leads from the page's folder to the project's, for the links to artifacts."""
    style = files(__package__).joinpath("evidence_page.css").read_text(encoding="utf-8")
    shown = sorted(shown, key=lambda exhibit: _PLACES[exhibit.verdict.level])
    links = "".join(
        f'<a class="{_TONES[exhibit.verdict.level]}" href="#key-{number}">{_text(exhibit.verdict.label)}</a>'
        for number, exhibit in enumerate(shown)
    )
    sections = "\n".join(_section(number, exhibit, to_root) for number, exhibit in enumerate(shown))
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
{GENERATOR}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>Evidence: {_text(name)}</title>
<style>{style}</style>
<main>
<header class="top {"good" if verdict.merge else "bad"}">
<div><h1>{_text(name)}</h1><p>{_text(subtitle)}</p><p>{_text(scorecard.summary(verdict))}</p></div>
<strong>{verdict.word}</strong>
</header>
<nav>{links}</nav>
{sections}
{"".join(map(_note, scorecard.all_notes(verdict)))}
<footer>A hash shows that evidence belongs to this code, not that it is honest.</footer>
</main>
</html>
"""
