"""A person's answer to a run that waits because it changes rules or retires tests."""

from pathlib import Path

from gkgate.base.errors import GkError, some
from gkgate.evidence.verdict import Question
from gkgate.execute.execution import Execution
from gkgate.git.repository import require_repository
from gkgate.run.resume import last_writer, resume_run
from gkgate.run.run import Run
from gkgate.run.run_verdict import accept, judge_run


def answer_gate(execution: Execution, reject: bool, answer: str = "") -> list[str]:
    """It covers exactly what the run's last report listed, and returns that. A resume then goes on."""
    with execution.claimed():
        asked = execution.facts["questions"]
        texts = _required(list(asked.values()))
        who = _person(execution.checkout)
        if reject:
            execution.save(
                questions={}, refusal=_refusal(texts, answer), reason=f"{who} refused {some(texts, 20)}"
            )
        else:
            accept(execution.run(), [Question(*each) for each in asked.items()], who)
            execution.save(questions={}, is_accepted=True, reason=f"{who} accepted {some(texts, 20)}")
    return texts


def answer_gate_of_session(run: Run, reject: bool, answer: str = "") -> list[str]:
    """The same for a run that a kit drives. A refusal resumes it at once, from the last node that wrote."""
    questions = judge_run(run).questions
    texts = _required([each.text for each in questions])
    if reject:
        resume_run(run.root, run.id, from_node=last_writer(run), message=_refusal(texts, answer))
    else:
        accept(run, questions, _person(run.root))
    return texts


def _required(questions: list[str]) -> list[str]:
    if not questions:
        raise GkError("NO_APPROVAL_PENDING", "nothing is waiting for approval", "see `gk run status`")
    return questions


def _person(root: Path) -> str:
    name, address = require_repository(root, "an approval").identity
    return address or name or "the user"


def _refusal(questions: list[str], answer: str) -> str:
    return f"A person refused this part of the work, so undo it: {some(questions, 20)}. {answer}".strip()
