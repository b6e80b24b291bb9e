"""An experiment in plain words, the same on the page and in the terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from bloatscope.experiments.design import name_trim
from bloatscope.experiments.results import WEAK_BASELINE, Arm, Results, TrimResult
from bloatscope.experiments.savings import MOST_CALLS
from bloatscope.experiments.survey import Saving, Survey
from bloatscope.text.verdict import Verdict
from bloatscope.text.wording import format_count, format_list, format_money

LOW_RISK, WORTHWHILE = 0.05, 0.02
NOT_TASK_SUCCESS = (
    "Replaying single calls does not measure whether whole tasks still succeed. No tool runs and no user answers, "
    "so a different reply may be just as good, and small slips may add up. Confirm with your own end-to-end tests."
)
NOT_REAL_TOOLS = (
    "The recording answered the tools and spoke for the user, so a path ends at the first call that it does not hold, "
    "though that call may be just as good. Confirm with your own end-to-end tests."
)
HINDSIGHT = "That takes hindsight: it keeps just what turned out to be needed, so a real fix saves less."
_WORDS = "Replies in words alone have no action to compare. Have a model judge them, on a question of your own."
_DOMINANT_SHARE, _FEWEST_RUNS = 0.4, 5
_LOSSES = {
    "evidence": "something that the reply used",
    "goal": "the user's goal",
    "constraint": "a rule or constraint",
    "permission": "a permission",
    "completed-action": "a completed action",
    "open-question": "an open question",
}


class Sentence(NamedTuple):
    claim: str
    evidence: str
    trim: str | None = None


def format_share(share: float | None) -> str:
    if share is None:
        return "–"
    size = abs(share)
    if 0 < size < 0.0005:
        return "<0.1%" if share > 0 else "0.0%"
    return f"{'−' if share < 0 else ''}{size * 100:.{int(0 < size < 0.0995)}f}%"


def format_points(share: float) -> str:
    return f"{round(share * 100):+}".replace("-", "−").replace("+0", "0")


def name_basis(survey: Survey) -> str:
    return "input cost" if any(saving.cost for saving in survey.savings) else "input tokens"


def recommend(survey: Survey, results: Results | None = None) -> list[Sentence]:
    """Name the best trim that could be shipped, the ceiling that hindsight gives, and any that breaks the cache."""
    effective, what = survey.effective, name_basis(survey)
    if not effective:
        reason = "A model must write these trims' text" if not survey.savings else "No chosen trim changes these runs"
        return [Sentence(f"{reason}, so there is no saving to show.", "")]
    harmful = {arm.trim for arm in results.arms if arm.result is Verdict.WORSE} if results else set()
    worthwhile = [one for one in effective if one.gain.estimate >= WORTHWHILE and one.trim not in harmful]
    real = [one for one in worthwhile if not one.hindsight]
    found = []
    if safe := next((one for one in real if one.risk <= LOW_RISK), None):
        claim = f"“{safe.title}” would cut {what} by {format_share(safe.gain.estimate)} at low risk."
        found.append(Sentence(claim, f"It {describe_risk(safe)}.", safe.trim))
    if real and real[0] is not safe:
        claim = f"“{real[0].title}” would cut {what} by {format_share(real[0].gain.estimate)}, but at a risk."
        found.append(Sentence(claim, f"It {describe_risk(real[0])}.", real[0].trim))
    if ceiling := next((one for one in worthwhile if one.hindsight), None):
        claim = f"“{ceiling.title}” would cut {what} by up to {format_share(ceiling.gain.estimate)}."
        found.append(Sentence(claim, HINDSIGHT, ceiling.trim))
    if not real:
        which = "Without hindsight, no" if ceiling else "No"
        found.append(
            Sentence(f"{which} {'harmless ' * bool(harmful)}trim here cuts {what} by even {WORTHWHILE:.0%}.", "")
        )
    traps = [one for one in effective if one.tokens.estimate > 0 and one.gain.estimate <= -WORTHWHILE]
    if trap := max(traps, key=lambda one: one.tokens.estimate, default=None):
        claim = (
            f"“{trap.title}” removes {format_share(trap.tokens.estimate)} of the tokens, "
            f"yet raises the cost by {format_share(-trap.gain.estimate)}"
            + ("." if trap.gain == trap.cost else " if the cache works, which the log does not record.")
        )
        evidence = "It keeps changing the start of the input, which loses the provider's discount for repeated text."
        found.append(Sentence(claim, evidence, trap.trim))
    return found


def describe_risk(saving: Saving) -> str:
    """Describe the risk in words that follow “It”."""
    if not saving.guarded:
        return f"removes nothing that looks needed in any of {format_count(saving.calls, 'call')}"
    commonest = saving.kinds.most_common(1)[0][0]
    return (
        f"removes something that looks needed in {format_share(saving.risk)} of calls "
        f"({saving.guarded:,} of {saving.calls:,}), most often {_LOSSES.get(commonest, commonest)}"
    )


def describe_saving(saving: Saving) -> str:
    """Put one trim's figures into sentences."""
    more = "fewer" if saving.tokens_saved >= 0 else "more"
    words = [
        f"It changes {saving.changed:,} of {format_count(saving.calls, 'call')}, "
        f"and sends {format_share(abs(saving.tokens.estimate))} {more} tokens."
    ]
    if saving.cost and saving.dollars_saved is not None:
        verb = "saves" if saving.dollars_saved >= 0 else "adds"
        each = format_money(abs(saving.dollars_saved) / len(saving.priced) * 1000)
        words.append(
            f"That {verb} {format_share(abs(saving.cost.estimate))} of input cost: {each} for every 1,000 runs."
        )
        if saving.cost_without_cache and format_share(saving.cost_without_cache.estimate) != format_share(
            saving.cost.estimate
        ):
            words.append(f"With no cache the saving would be {format_share(saving.cost_without_cache.estimate)}.")
        if saving.cost_with_cache and format_share(saving.cost_with_cache.estimate) != format_share(
            saving.cost.estimate
        ):
            cached = format_share(saving.cost_with_cache.estimate)
            words.append(f"The log lacks cache counts. Had the cache worked, the saving would be {cached}.")
    return " ".join([*words, f"It {describe_risk(saving)}."])


def describe_scope(survey: Survey) -> str:
    calls = survey.wanted
    what = f"the {format_count(len(survey.found.calls), 'run')} of the saved set {calls.label}" if calls.name else ""
    return " ".join([*note_provenance(survey), f"Estimated over every call of {what or calls.origin}."])


def note_provenance(survey: Survey) -> list[str]:
    return ["Invented demo data."] if survey.invented else []


def list_notes(survey: Survey) -> Iterator[str]:
    if gone := len(survey.wanted.calls) - len(survey.found.calls):
        yield f"No longer in the store: {format_count(gone, 'run')} of the set."
    for saving in survey.savings[:1]:
        yield from _list_limits(saving)


def list_omissions(survey: Survey) -> Iterator[str]:
    """Name the trims that the chart leaves out, wholly or in part."""
    if idle := [f"“{one.title}”" for one in survey.savings if not one.changed and not one.refusals]:
        yield f"No effect on these runs: {format_list(idle, len(idle))}."
    if survey.unmeasured:
        yield f"Measured only with a model: {format_list([f'“{name_trim(trim)}”' for trim in survey.unmeasured])}."
    for saving in survey.savings:
        if refusals := saving.refusals:
            yield f"“{saving.title}” could not be applied to {format_count(len(refusals), 'run')}. {refusals[0]}"


def _list_limits(saving: Saving) -> Iterator[str]:
    sizes = [run.before.cost or 0 for run in saving.priced] or [run.before.tokens for run in saving.runs]
    if len(sizes) >= _FEWEST_RUNS and max(sizes) > _DOMINANT_SHARE * sum(sizes):
        yield f"One run makes up {format_share(max(sizes) / sum(sizes))} of the total, so a larger sample may differ."
    if long := sum(run.scale > 1 for run in saving.runs):
        yield f"Scaled up from evenly spaced stretches: {format_count(long, 'run')} of over {MOST_CALLS} calls."
    if unpriced := len(saving.runs) - len(saving.priced):
        yield f"Costs leave out {format_count(unpriced, 'run')} whose model has no price. Add one under Settings."
    if incomplete := sum(run.incomplete for run in saving.runs):
        yield (
            f"The log lacks part of the input, such as the tool schemas, in {incomplete:,} of "
            f"{format_count(saving.calls, 'call')}. No trim can reach that part."
        )


def state_verdicts(results: Results) -> list[Sentence]:
    """Give each harmful or helpful trim a sentence of its own, and group the others."""
    if not results.arms:
        unchanged = "No chosen trim changes these calls, so the model was not asked. Try more calls from each run."
        unchanged = "No chosen trim could be tried on these calls." if results.refused else unchanged
        return [Sentence(unchanged if results.complete else "No call has all its replies yet.", "")]
    found = []
    for arm in results.arms:
        if arm.result in (Verdict.WORSE, Verdict.BETTER):
            found.append(Sentence(f"“{arm.title}” makes replies {arm.result}.", _cite_evidence(arm), arm.trim))
    if held := [arm for arm in results.arms if arm.result is Verdict.NO_DIFFERENCE]:
        loss = format_count(round(-100 * min(0, *(arm.difference.low for arm in held))), "good reply", "good replies")
        found.append(
            _state_together("No difference found for", held, f"A loss of up to {loss} in 100 could have been missed.")
        )
    if unsure := [arm for arm in results.arms if arm.result is Verdict.TOO_FEW]:
        weak = all(arm.baseline.good < WEAK_BASELINE for arm in unsure)
        advice = "Even untrimmed, this model seldom gives a good reply here." if weak else "Try a larger sample."
        found.append(
            _state_together("Too few calls to tell for" if not weak else "Nothing can be told for", unsure, advice)
        )
    if blind := [arm for arm in results.arms if arm.result is Verdict.NOTHING_COMPARED]:
        found.append(
            Sentence(f"Nothing was compared for {format_list([f'“{arm.title}”' for arm in blind], 4)}.", _WORDS)
        )
    if results.experiment.steps != 1:
        found += [_state_kept(arm) for arm in results.arms if arm.kept[1].runs]
    return found


def _state_kept(arm: Arm) -> Sentence:
    before, after = arm.kept
    each = [
        "" if cost is None else f", at {format_money(cost)} for each"
        for cost in (side.cost_per_kept_run for side in arm.kept)
    ]
    claim = f"Under “{arm.title}”, {after.kept:,} of {format_count(after.runs, 'run')} kept their actions{each[1]}."
    return Sentence(claim, f"Untrimmed, {before.kept:,} did{each[0]}.", arm.trim)


def _state_together(opening: str, arms: list[Arm], remark: str) -> Sentence:
    names = format_list([f"“{arm.title}”" for arm in arms], 4)
    return Sentence(f"{opening} {names}.", f"{_cite_evidence(arms[0])} {remark}" if len(arms) == 1 else remark)


def _cite_evidence(arm: Arm) -> str:
    return (
        f"{format_share(arm.trimmed.good)} of replies were good, against {format_share(arm.baseline.good)} untrimmed, "
        f"on the {format_count(len(arm.tried), 'call')} that it changed in {format_count(arm.runs, 'run')}."
    )


def describe_breakage(one: TrimResult) -> Sentence:
    """Say what went wrong in a broken call, with a reply that shows it."""
    bad = [mark for mark in one.pair.trimmed if mark.fault]
    same = sum(mark.fault == bad[0].fault for mark in bad)
    which = "The trimmed reply" if len(one.pair.trimmed) == 1 else f"{same} of {len(one.pair.trimmed)} trimmed replies"
    warned = "A guard had warned." if one.pair.warned else "No guard had warned."
    return Sentence(f"{which} {bad[0].fault}. {warned}", bad[0].said, one.trim)


def write_receipt(results: Results) -> str:
    experiment = results.experiment
    spent = "price unknown" if experiment.spent is None else f"{format_money(experiment.spent)} spent"
    refused = f", {results.refused:,} refused" if results.refused else ""
    each = (
        format_count(experiment.repeats, "reply", "replies")
        if experiment.steps == 1
        else format_count(experiment.repeats, "path")
    )
    return (
        f"{experiment.model}: {results.done:,} of {format_count(results.planned, 'call')} done{refused}, "
        f"{each} for each side, {experiment.receipt or spent}."
    )


def list_problems(results: Results) -> Iterator[str]:
    stopped = results.experiment.stopped or ""
    if not results.complete:
        yield f"{stopped or 'It is not finished.'} Run it again to finish it: no reply is paid for twice."
    for error, times in results.errors.most_common(3):
        if error not in stopped:
            yield f"{format_count(times, 'request')} failed: {error}"
    for (trim, reason), times in Counter(item for call in results.calls for item in call.refusals.items()).items():
        yield f"{trim} could not be tried on {format_count(times, 'call')}. {reason}"


def list_cautions(results: Results) -> Iterator[str]:
    if partial := sum(call.incomplete for call in results.calls if call.pairs):
        yield (
            f"The log lacks part of the input in {format_count(partial, 'call')}, which lowers agreement on both sides."
        )
    if blind := len({(one.call.run_id, one.call.call_id) for one in results.tried if not one.pair.compared}):
        yield f"The verdicts leave out {format_count(blind, 'call')}. {_WORDS}"
    yield NOT_TASK_SUCCESS if results.experiment.steps == 1 else NOT_REAL_TOOLS
