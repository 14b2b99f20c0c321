"""`gk approve`: a reviewer's one command."""

import io
import sys

import click

from gkgate.base.errors import GkError
from gkgate.cli.evidence import find_policy, graph_option
from gkgate.cli.evidence_recording import announce
from gkgate.cli.output import emit, json_option
from gkgate.evidence.recorder import Origin, attach
from gkgate.evidence.review import Review
from gkgate.evidence.signing import SigningKey
from gkgate.report.terminal import printable

_ANSWERS = {  # by --reject and --withdraw
    (False, False): ("Approve", "an approval"),
    (True, False): ("Reject", "a rejection"),
    (False, True): ("Withdraw the rejection of", "a withdrawal"),
}


@click.command("approve")
@click.argument("note", required=False)
@click.option("-m", "--note", "message", metavar="TEXT", help="The same as NOTE.")
@click.option(
    "--reject", is_flag=True, help="Reject the change. That stands until you approve or withdraw it."
)
@click.option("--withdraw", is_flag=True, help="Take back your rejection, without approving.")
@click.option("--key", metavar="KEY", help="The review to give.  [default: the one that is yours to give]")
@click.option(
    "--base", metavar="REV", help="What to compare with.  [default: the branch that it will merge into]"
)
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@graph_option
@json_option
def approve_command(
    note: str | None,
    message: str | None,
    reject: bool,
    withdraw: bool,
    key: str | None,
    base: str | None,
    yes: bool,
    graph: str | None,
    as_json: bool,
) -> None:
    """Review the commit that is checked out, and commit your answer.

    Shows what has changed since you last approved, asks, and signs where the key has signers.
    """
    note = note or message
    if reject and (withdraw or not note):
        raise click.UsageError(
            "Give --reject or --withdraw, not both." if withdraw else "Say why: --reject NOTE."
        )
    root, policy = find_policy(graph, key)
    review = Review(root, policy, key, base)
    signing_key = SigningKey(root) if review.rule.signers else None
    word, what = _ANSWERS[reject, withdraw]
    if withdraw:
        review.refuse_needless_withdrawal()
    elif not reject:
        review.refuse_own_change()
    if not as_json and not withdraw:
        _show(review)
    if not yes and not as_json and sys.stdin.isatty() and not click.confirm(f"{word} this change?"):
        raise GkError("INTERRUPTED", "nothing was recorded")

    origin = Origin(note=note, signing_key=signing_key, code=review.code, base=base, in_person=True)
    text = io.BytesIO(f"{note or f'{word} the change.'}\n".encode(errors="replace"))
    recorded = attach(root, review.rule, text, origin, not reject, withdraws=withdraw)
    commit = review.commit(recorded, f"{word} the change ({review.rule.key})")
    data = announce(as_json, review.rule, origin, recorded, what)
    emit(as_json, data | {"commit": commit}, f"committed as {commit:.10}; now `git push`")


def _show(review: Review) -> None:
    heading, patch = review.news()
    text = "\n".join([click.style(printable(heading), bold=True), *map(_coloured, patch.split("\n"))])
    if sys.stdout.isatty() and text.count("\n") > 60:
        click.echo_via_pager(text)
    else:
        click.echo(text.rstrip())


def _coloured(line: str) -> str:
    return click.style(
        printable(line.expandtabs(4)), fg={"+": "green", "-": "red", "@": "cyan"}.get(line[:1])
    )
