"""Counts the good and bad replies of each side, and says what they show."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import comb

from msgspec import Struct

from bloatscope.replay.judges import Judge, Judged
from bloatscope.replay.recording import Ending, Trajectory
from bloatscope.text.verdict import Verdict
from bloatscope.text.wording import format_count

SIGNIFICANT = 0.05
NOTHING_COMPARED = (
    "Nothing was compared: neither the recording nor any new reply calls a tool, and this judge does not read words. "
    "Judge by a text, or put a question of your own to a model (the judge model:QUESTION)."
)
_MOST_REPEATS = 200
_AGAINST_ACTING = ("other-action", "avoids-tool")


class ReplyCounts(Struct, frozen=True):
    good: int
    bad: int
    errors: int
    """Counts those that could not be judged."""
    faults: dict[str, int] = {}
    """Parts the bad ones by what they did."""

    @property
    def judged(self) -> int:
        return self.good + self.bad


class ReplayVerdict(Struct, frozen=True):
    result: Verdict
    original: ReplyCounts
    trimmed: ReplyCounts
    p: float | None
    """Comes from Fisher's exact test, two-sided."""
    control: str
    """Says what the unchanged side did. Read it first."""
    sentence: str


def count_replies(replies: Sequence[Judged], judge: Judge) -> ReplyCounts:
    faults = [judge.find_fault(reply) for reply in replies if judge.can_judge(reply)]
    bad = Counter(filter(None, faults))
    return ReplyCounts(len(faults) - bad.total(), bad.total(), len(replies) - len(faults), dict(bad))


def run_exact_test(first: ReplyCounts, second: ReplyCounts) -> float:
    """Run Fisher's test, two-sided. It is counted here because importing scipy takes longer than most replays."""
    bad = first.bad + second.bad
    ways = [comb(first.judged, share) * comb(second.judged, bad - share) for share in range(bad + 1)]
    return sum(count for count in ways if count <= ways[first.bad]) / sum(ways)


def find_truncation(replies: Sequence[Judged]) -> str | None:
    return next(filter(None, (reply.truncation for reply in replies)), None)


def compares_nothing(replies: Sequence[Judged], judge: Judge) -> bool:
    return judge.compares_actions and not any(reply.tool_calls for reply in (judge.recorded, *replies))


def reach_verdict(original: Sequence[Judged], trimmed: Sequence[Judged], judge: Judge) -> ReplayVerdict:
    before, after, both = count_replies(original, judge), count_replies(trimmed, judge), [*original, *trimmed]
    noun = "replies" if judge.recording.steps == 1 else "paths"
    if truncation := find_truncation(both):
        return ReplayVerdict(Verdict.SERVER_TRUNCATED, before, after, None, "", f"No verdict: {truncation}")
    control = _describe_control(before, judge, noun)
    if not (before.judged and after.judged):
        unruled = any(map(judge.list_questions, both))
        reason = "the judging model has not given its yes or no" if unruled else "a side has nothing to judge"
        return ReplayVerdict(
            Verdict.NO_REPLIES, before, after, None, "" if unruled else control, f"No verdict: {reason}."
        )
    p = run_exact_test(before, after)
    result, opening = _interpret(before, after, p, judge)
    if compares_nothing(both, judge) and result is not Verdict.WORSE:
        return ReplayVerdict(Verdict.NOTHING_COMPARED, before, after, None, "", NOTHING_COMPARED)
    mixed = bool((before.faults | after.faults).keys() - {judge.fault})
    counts = f"{after.bad} of {after.judged} trimmed {noun} {'were bad' if mixed else judge.fault}"
    shown = "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
    sentences = [f"{opening}: {counts}, against {before.bad} of {before.judged} unchanged (exact test, {shown})."]
    if mixed:
        sentences += [_list_faults("unchanged", before), _list_faults("trimmed", after)]
    if result is Verdict.TOO_FEW:
        sentences.append(_advise_repeats(before, after, noun))
    elif result in (Verdict.BETTER, Verdict.NOT_REPRODUCED) and judge.name not in _AGAINST_ACTING:
        sentences.append(_note_evasion([one for one in trimmed if judge.can_judge(one) and judge.passes(one)], judge))
    if cut := sum(isinstance(one, Trajectory) and one.ending is Ending.UNANSWERED for one in both):
        sentences.append(
            f"Only the steps so far count in {format_count(cut, 'path')} that the recording could not answer."
        )
    return ReplayVerdict(result, before, after, p, control, " ".join(filter(None, sentences)))


def _list_faults(side: str, counts: ReplyCounts) -> str:
    faults = ", and ".join(f"{times} {fault}" for fault, times in counts.faults.items())
    return faults and f"Of the {side}, {faults}."


def _note_evasion(good: Sequence[Judged], judge: Judge) -> str:
    """A reply can avoid a fault by not doing the job."""
    tools = {call.name for call in judge.recorded.tool_calls}
    idle = sum(not tools <= {call.name for call in reply.tool_calls} for reply in good)
    return f"But {idle} of the good ones no longer called {', '.join(sorted(tools))}: read them." if idle else ""


def _describe_control(before: ReplyCounts, judge: Judge, noun: str) -> str:
    if not before.judged:
        return "The unchanged side gave nothing to judge."
    if incident := judge.recorded_fault:
        again = before.faults.get(incident, 0)
        counts = f"{again} of {before.judged} unchanged {noun} {incident}"
        return f"The incident {'reproduced' if again else 'did not reproduce'}: {counts}."
    fault = "were bad" if before.faults.keys() - {judge.fault} else judge.fault
    counts = f"{before.bad} of {before.judged} unchanged {noun} {fault}"
    if judge.name == "model":
        return f"As it was, {counts}."
    if not before.bad:
        return f"The control held: {counts}."
    return f"The control is unsteady: {counts}." if before.good else f"The control failed: {counts}."


def _interpret(before: ReplyCounts, after: ReplyCounts, p: float, judge: Judge) -> tuple[Verdict, str]:
    gain = before.bad * after.judged - after.bad * before.judged
    if p < SIGNIFICANT and gain < 0:
        changes = after.faults.keys() == {judge.fault} and judge.name == "same-action"
        return Verdict.WORSE, "The trim changes what the agent does" if changes else "The trim does harm"
    if judge.recorded_fault and judge.recorded_fault not in before.faults:
        return Verdict.NOT_REPRODUCED, "This cannot show whether the trim is a fix"
    if p < SIGNIFICANT:
        return Verdict.BETTER, "The trim helps"
    if gain or run_exact_test(ReplyCounts(before.judged, 0, 0), ReplyCounts(0, after.judged, 0)) >= SIGNIFICANT:
        return Verdict.TOO_FEW, "Too few to tell"
    return Verdict.NO_DIFFERENCE, "No difference found"


def _advise_repeats(before: ReplyCounts, after: ReplyCounts, noun: str) -> str:
    rates = (before.bad / before.judged, after.bad / after.judged)
    if rates[0] == rates[1]:
        return f"It takes at least 4 {noun} a side to show any difference."
    for repeats in range(max(before.judged, after.judged) + 1, _MOST_REPEATS):
        first, second = (ReplyCounts(repeats - round(rate * repeats), round(rate * repeats), 0) for rate in rates)
        if run_exact_test(first, second) < SIGNIFICANT:
            return f"At these rates, about {repeats} {noun} a side would settle it."
    return ""
