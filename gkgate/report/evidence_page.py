"""The evidence report as one HTML file, with no script and nothing to fetch."""

import base64
from html import escape
from importlib.resources import files
from urllib.parse import quote

from gkgate.evidence.verdict import Verdict
from gkgate.report import scorecard
from gkgate.report.evidence_report import Exhibit, status_line
from gkgate.report.terminal import printable

GENERATOR = '<meta name="generator" content="gk">'
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"

_TONES = {"pass": "good", "warn": "mild", "skip": "mild", "block": "bad"}


def _text(value: str) -> str:
    return escape(printable(value, keep_lines=True))


def _prose(message: str) -> str:
    parts = map(_text, scorecard.spans(message))
    return "".join(f"<code>{part}</code>" if index % 2 else part for index, part in enumerate(parts))


def _section(number: int, exhibit: Exhibit, to_root: str) -> str:
    each = exhibit.verdict
    tags = "".join(f'<span class="tag">{_text(word)}</span>' for word in status_line(each))
    parts = [f"<header><h2>{_text(each.key)}</h2><div>{tags}</div></header>"]
    if exhibit.criterion:
        parts.append(f'<p class="criterion">{_text(exhibit.criterion)}</p>')
    if said := scorecard.explanation(each):
        fix = f"<br>Fix: <code>{_text(each.fix)}</code>" if each.fix else ""
        parts.append(f'<p class="reason">{_prose("; ".join(said))}{fix}</p>')
    if exhibit.image:
        source = f"data:image/{exhibit.image[0]};base64,{base64.b64encode(exhibit.image[1]).decode()}"
        parts.append(f'<img alt="Evidence for {_text(each.key)}" src="{source}">')
    elif exhibit.text.strip():
        parts.append(f'<pre tabindex="0">{_text(exhibit.text)}</pre>')
    facts = [f"<dt>{name}</dt><dd>{_text(value)}</dd>" for name, value in exhibit.facts.items()]
    if each.proof:
        link = quote(f"{to_root}/{each.proof.path}", errors="surrogateescape")
        facts.append(f'<dt>file</dt><dd><a href="{link}" download>{_text(each.proof.path)}</a></dd>')
    parts.append(f"<dl>{''.join(facts)}</dl>" if facts else "")
    return f'<section id="key-{number}" class="{_TONES[each.level]}">{"".join(parts)}</section>'


def report_page(name: str, verdict: Verdict, shown: list[Exhibit], to_root: str) -> str:
    """`to_root` leads from the page's folder to the project's, for the links to artifacts."""
    style = files(__package__).joinpath("evidence_page.css").read_text(encoding="utf-8")
    links = "".join(
        f'<a class="{_TONES[each.level]}" href="#key-{number}">{_text(each.key)}</a>'
        for number, each in enumerate(verdict.keys)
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
<div><h1>{_text(name)}</h1><p>{_text(scorecard.summary(verdict))}</p></div>
<strong>{verdict.word}</strong>
</header>
<nav>{links}</nav>
{sections}
<footer>A hash shows that evidence belongs to this code, not that it is honest.</footer>
</main>
</html>
"""
