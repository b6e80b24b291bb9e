"""The agent asks for something that the user already gave."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from bloatscope.analysis.evidence.questions import Question, UserAnswer, changes_subject, find_answer, find_questions
from bloatscope.analysis.facts.naming import names_whole
from bloatscope.analysis.findings.context import RunContext
from bloatscope.analysis.findings.model import Finding, Harm, KindInfo
from bloatscope.text.marks import Mark
from bloatscope.text.wording import quote_text
from bloatscope.tokens.ledger import Ledger
from ingest.model import Kind, Role

KIND = "repeated-question"
INFO = KindInfo(
    title="Repeated question",
    harm=Harm.RISK,
    one="The agent asks for the {subject} that it was already given",
    many="The agent asks {count} times for something that it was already given",
    advice="Keep what the user has told the agent in a short state that is always sent, near the end of the input.",
    trim="working-state",
)


def detect(context: RunContext) -> Iterator[Finding]:
    ledger, authors = context.ledger, context.references.authors
    told: dict[str, list[tuple[int, list[Question]]]] = defaultdict(list)
    asked: dict[str, list[Question]] = defaultdict(list)
    reported: set[Mark] = set()
    for position, block in enumerate(ledger.run.blocks):
        if block.kind is not Kind.TEXT or block.role is Role.SYSTEM:
            continue
        number = authors.get(position) or ledger.lifetimes.first_sent(position)
        if number is None:
            continue
        thread = ledger.run.call(number).thread
        if block.role is Role.USER:
            told[thread].append((position, asked.pop(thread, [])))
            continue
        asked[thread] = find_questions(block.text)
        for ask in asked[thread] if position in authors else ():
            given = _find_latest_answer(ledger, ask, told[thread])
            if given and given[0] not in reported and not _is_in_doubt(context, given[0], given[1], position):
                reported.add(given[0])
                yield _report(context, number, Mark(position, ask.start, ask.end), ask, *given)


# Far enough for any conversation with a person, and it keeps a very long run linear.
_MESSAGES_SEARCHED = 60


def _find_latest_answer(
    ledger: Ledger, ask: Question, told: Sequence[tuple[int, list[Question]]]
) -> tuple[Mark, UserAnswer] | None:
    for position, prompts in reversed(told[-_MESSAGES_SEARCHED:]):
        if answer := find_answer(ledger.run.blocks[position].text, ask, prompts):
            return Mark(position, answer.start, answer.end), answer
    return None


def _is_in_doubt(context: RunContext, given: Mark, answer: UserAnswer, position: int) -> bool:
    """Tell whether asking again is right: the value did not work, the agent quotes it, or the user moved on."""
    ledger, blocks = context.ledger, context.ledger.run.blocks
    if names_whole(blocks[position].text.lower(), answer.value.lower()):
        return True
    for at in range(given.position + 1, position):
        block = blocks[at]
        if (
            at in ledger.failed
            and at in ledger.partner
            and names_whole(blocks[ledger.partner[at]].text.lower(), answer.value.lower())
        ):
            return True
        if block.role is Role.USER and block.kind is Kind.TEXT and changes_subject(block.text, answer.ask):
            return True
    return False


def _report(
    context: RunContext, number: int, question: Mark, ask: Question, given: Mark, answer: UserAnswer
) -> Finding:
    ledger = context.ledger
    story, harm = "", Harm.RISK
    if ledger.lifetimes.sends(number, given.position):
        story = " That message is still in the input."
    elif context.dropped_at.get(given.position, number + 1) <= number:
        story, harm = " That message had been dropped from the input.", Harm.INCIDENT
    text = ledger.run.blocks[question.position].text[question.start : question.end]
    return Finding(
        kind=KIND,
        subject=ask.phrase,
        call=number,
        last_call=number,
        detail=f"Call {number} asks {quote_text(text, 160)} The user gave {quote_text(answer.value)} at call "
        f"{ledger.lifetimes.first_sent(given.position)}.{story}",
        evidence=(question, given),
        harm=harm,
    )
