"""Counts the good and bad replies of each side, and says what they show."""

from __future__ import annotations

from collections.abc import Sequence
from math import comb

from msgspec import Struct

from bloatscope.providers.answers import Answer
from bloatscope.replay.judges import Judge
from bloatscope.text.verdict import Verdict
from bloatscope.text.wording import counted

SIGNIFICANT = 0.05
_MOST_REPEATS = 200
_AGAINST_ACTING = ("other-action", "avoids-tool")


class ReplyCounts(Struct, frozen=True):
    good: int
    bad: int
    errors: int

    @property
    def judged(self) -> int:
        return self.good + self.bad


class ReplayVerdict(Struct, frozen=True):
    result: Verdict
    original: ReplyCounts
    trimmed: ReplyCounts
    p: float | None
    """Fisher's exact test, two-sided."""
    control: str
    """What the unchanged side did. Read it first."""
    sentence: str


def count_replies(answers: Sequence[Answer], judge: Judge) -> ReplyCounts:
    passed = [judge.passes(answer) for answer in answers if answer.error is None]
    return ReplyCounts(sum(passed), len(passed) - sum(passed), len(answers) - len(passed))


def run_exact_test(first: ReplyCounts, second: ReplyCounts) -> float:
    """Fisher's, two-sided. Counted here because importing scipy takes longer than most replays."""
    bad = first.bad + second.bad
    ways = [comb(first.judged, share) * comb(second.judged, bad - share) for share in range(bad + 1)]
    return sum(count for count in ways if count <= ways[first.bad]) / sum(ways)


def reach_verdict(
    original: Sequence[Answer], trimmed: Sequence[Answer], judge: Judge, recorded: Answer
) -> ReplayVerdict:
    before, after = count_replies(original, judge), count_replies(trimmed, judge)
    incident = bool(recorded.said) and not judge.passes(recorded)
    control = _describe_control(before, judge, incident=incident)
    if not (before.judged and after.judged):
        return ReplayVerdict(
            Verdict.NO_REPLIES, before, after, None, control, "No verdict: a side has no reply to judge."
        )
    p = run_exact_test(before, after)
    result, opening = _interpret(before, after, p, incident=incident)
    if result is Verdict.WORSE and judge.spelling == "same-action":
        opening = "The trim changes what the agent does"
    counts = f"{after.bad} of {after.judged} trimmed replies {judge.fault}, against {before.bad} of {before.judged}"
    advice = _advise_repeats(before, after) if result is Verdict.TOO_FEW else ""
    if result in (Verdict.BETTER, Verdict.NOT_REPRODUCED) and not judge.spelling.startswith(_AGAINST_ACTING):
        advice = _note_evasion(
            [answer for answer in trimmed if answer.error is None and judge.passes(answer)], recorded
        )
    if empty := sum(not answer.said for answer in (*original, *trimmed) if answer.error is None):
        advice += f" {counted(empty, 'reply was', 'replies were')} empty."
    shown = "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
    return ReplayVerdict(
        result, before, after, p, control, f"{opening}: {counts} unchanged (exact test, {shown}).{advice}"
    )


def _note_evasion(good: Sequence[Answer], recorded: Answer) -> str:
    """A reply can avoid a fault by not doing the job."""
    tools = {action.name for action in recorded.tool_calls}
    idle = sum(not tools <= {action.name for action in answer.tool_calls} for answer in good)
    return f" But {idle} of the good ones no longer called {', '.join(sorted(tools))}: read them." if idle else ""


def _describe_control(before: ReplyCounts, judge: Judge, *, incident: bool) -> str:
    if not before.judged:
        return "The unchanged side gave no reply."
    counts = f"{before.bad} of {before.judged} unchanged replies {judge.fault}"
    if incident:
        return f"The incident {'reproduced' if before.bad else 'did not reproduce'}: {counts}."
    if not before.bad:
        return f"The control held: {counts}."
    return f"The control is unsteady: {counts}." if before.good else f"The control failed: {counts}."


def _interpret(before: ReplyCounts, after: ReplyCounts, p: float, *, incident: bool) -> tuple[Verdict, str]:
    gain = before.bad * after.judged - after.bad * before.judged
    if p < SIGNIFICANT:
        return (Verdict.BETTER, "The trim helps") if gain > 0 else (Verdict.WORSE, "The trim does harm")
    if incident and not before.bad:
        return Verdict.NOT_REPRODUCED, "This cannot show whether the trim is a fix"
    if gain or run_exact_test(ReplyCounts(before.judged, 0, 0), ReplyCounts(0, after.judged, 0)) >= SIGNIFICANT:
        return Verdict.TOO_FEW, "Too few to tell"
    return Verdict.NO_DIFFERENCE, "No difference found"


def _advise_repeats(before: ReplyCounts, after: ReplyCounts) -> str:
    rates = (before.bad / before.judged, after.bad / after.judged)
    if rates[0] == rates[1]:
        return " It takes at least 4 replies a side to show any difference."
    for repeats in range(max(before.judged, after.judged) + 1, _MOST_REPEATS):
        first, second = (ReplyCounts(repeats - round(rate * repeats), round(rate * repeats), 0) for rate in rates)
        if run_exact_test(first, second) < SIGNIFICANT:
            return f" At these rates, about {repeats} replies a side would settle it."
    return ""
