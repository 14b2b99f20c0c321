"""A person's answer to a run that waits because it changes rules or retires tests."""

from gkgate.base.errors import GkError, some
from gkgate.evidence.verdict import Question
from gkgate.execute.execution import Execution
from gkgate.git.repository import require_repository
from gkgate.run.run_verdict import accept


def answer_gate(execution: Execution, reject: bool, answer: str = "") -> list[str]:
    """It covers exactly what the run's last report listed, and returns that. A resume then goes on."""
    with execution.claimed():
        asked = execution.facts["questions"]
        if not asked:
            raise GkError("NO_APPROVAL_PENDING", "nothing is waiting for approval", "see `gk run status`")
        name, address = require_repository(execution.checkout, "an approval").identity
        who = address or name or "the user"
        listed = some(asked.values(), 20)
        if reject:
            refusal = f"A person refused this part of the work, so undo it: {listed}. {answer}".strip()
            execution.save(questions={}, refusal=refusal, reason=f"{who} refused {listed}")
        else:
            accept(execution.run(), [Question(*each) for each in asked.items()], who)
            execution.save(questions={}, is_accepted=True, reason=f"{who} accepted {listed}")
    return list(asked.values())
