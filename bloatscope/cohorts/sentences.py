"""Words a comparison, the same on the page and in the terminal."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from bloatscope.cohorts.comparison import Difference
from bloatscope.cohorts.grouping import HANDFUL, Cohort
from bloatscope.cohorts.measures import Unit, is_yes_or_no
from bloatscope.text.verdict import Verdict
from bloatscope.text.wording import format_count, format_list, shorten
from bloatscope.tokens.sources import Source

ASSOCIATION = "These are associations: they do not show that one thing causes the other."
HOW_TO_ADD_OUTCOMES = (
    "None of these runs has an outcome yet. Mark runs in the app, add `outcome` or `reward` to each record of the "
    "log, or load a table of them with `bloatscope load --labels FILE`."
)
_MOST_SENTENCES = 4
# With thousands of runs a difference can be certain and still not matter.
_TRIFLING = 0.03
_WORTH_A_LOOK = 0.3
_FEW_RUNS = 20
# From this ratio on, a rise is given as a multiple.
_TIMES = 1.5
# Fixed beforehand, since the largest of thirty gaps is large by chance alone.
_ALWAYS_REPORTED = ("success", "input_tokens", "cost_usd", "peak_tokens")


def pick_opening(differences: Sequence[Difference]) -> list[Difference]:
    """Pick what to open with: the leading differences and, where runs are few or paired, the observed change."""
    leading, observed = pick_leading(differences), dict[tuple[float, float], Difference]()
    if leading and len({one.group for one in differences}) > 1:
        return leading
    for name in _ALWAYS_REPORTED:
        about = [one for one in differences if one.measure.name == name and _is_worth_reporting(one)]
        if one := min(about, key=_rank, default=None):
            # In runs of one call, the peak only repeats the total.
            observed.setdefault((one.effect.value, one.effect.against), one)
    topics = {one.measure.topic for one in observed.values() if is_clear(one)}
    leading = [one for one in leading if one.measure.topic not in topics]
    by_measure = {one.measure: one for one in [*observed.values(), *leading]}
    return sorted(by_measure.values(), key=lambda one: not is_clear(one))[:_MOST_SENTENCES]


def _is_worth_reporting(one: Difference) -> bool:
    is_confirmed = bool(one.tasks) and one.verdict is Verdict.DIFFERS and one.measure.name != "peak_tokens"
    return (
        (is_confirmed or min(one.runs) < _FEW_RUNS) and one.effect.value != one.effect.against and not _is_trifling(one)
    )


def is_clear(one: Difference) -> bool:
    """Tell whether a gap may be stressed: it is proven, or it is in input tokens and holds without exception.

    Six tasks all agree by chance once in 32 times, so only one measure is given that allowance.
    """
    return one.verdict is Verdict.DIFFERS or (one.measure.name == "input_tokens" and _is_unbroken(one))


def _is_unbroken(one: Difference) -> bool:
    """Tell whether a gap, in runs too few to test, holds in every one of a handful of tasks or runs."""
    if one.tasks:
        return not one.effect.enough and max(one.tasks[0], one.tasks[2]) == sum(one.tasks) >= HANDFUL
    return not one.effect.enough and one.effect.strength == 1 and min(one.runs) >= HANDFUL


def pick_leading(differences: Sequence[Difference]) -> list[Difference]:
    """Pick the clearest differences, one for each topic, success first and per-call measures before totals.

    Among several groups, keep to the one whose success differs most, so that they tell one story.
    """
    found = sorted((one for one in differences if one.verdict is Verdict.DIFFERS), key=_rank)
    found = [one for one in found if not _is_trifling(one)] or found
    if found and found[0].measure.name == "success":
        found = [one for one in found if one.group == found[0].group]
    topics: dict[str, Difference] = {}
    for one in sorted(found, key=lambda one: one.measure.total and one.measure.name != "calls"):
        topics.setdefault(one.measure.topic, one)
    return sorted(topics.values(), key=_rank)[:_MOST_SENTENCES]


def find_nearest(differences: Sequence[Difference]) -> Difference | None:
    """Where nothing differs, find the gap that the fewest further runs would settle."""
    open_gaps = [one for one in differences if one.verdict is Verdict.NO_DIFFERENCE and one.runs_needed]
    sizeable = [one for one in open_gaps if one.effect.strength >= _WORTH_A_LOOK and not _is_trifling(one)]
    return max(sizeable, key=lambda one: one.effect.strength, default=None)


def describe_nearest(one: Difference) -> str:
    """Describe a gap that chance could explain."""
    return (
        f"The closest is {one.measure.title.lower()} in {one.group.subject} ({_format_values(one)}). "
        f"That may be chance: about {one.runs_needed:,} runs in each group would settle it."
    )


def _rank(one: Difference) -> tuple[bool, float]:
    effect = one.effect
    scale = max(abs(effect.value), abs(effect.against), abs(effect.difference.estimate))
    return one.measure.name != "success", -effect.strength * (abs(effect.difference.estimate) / scale) ** 0.5


def _is_trifling(one: Difference) -> bool:
    """Tell whether a gap is tiny, or in unrecorded tokens, which say more about a log than about its runs."""
    small = abs(one.effect.difference.estimate) < _TRIFLING * abs(one.effect.against)
    return small or one.measure.topic == Source.UNRECORDED


def state_claim(one: Difference) -> str:
    """Write, for example: Failed runs carry 2.1× more tool-result tokens per call than successful runs."""
    rises, size = one.effect.difference.estimate > 0, _format_size(one)
    fewer = "fewer" if one.measure.unit in (Unit.TOKENS, Unit.COUNT) else "less"
    words = {"more": ("more", fewer), "higher": ("higher", "lower"), "longer": ("longer", "less")}
    phrase = one.measure.phrase.format_map({key: f"{size} {pair[not rises]}".strip() for key, pair in words.items()})
    subject = one.group.subject
    return f"{subject[0].upper()}{subject[1:]} {phrase} than {one.against.subject}"


def state_evidence(one: Difference) -> str:
    """Write, for example: typically 900 against 430; likely 1.6× to 2.8×; 27 against 23 runs."""
    parts = [
        _format_values(one),
        _format_likely_range(one) if one.verdict is Verdict.DIFFERS else "",
        _describe_pattern(one).lower() if one.tasks or _is_unbroken(one) else "",
        "" if one.tasks and one.runs == (sum(one.tasks),) * 2 else _format_runs(one),
        "" if one.verdict is Verdict.DIFFERS or _is_unbroken(one) else "may be chance",
    ]
    return "; ".join(filter(None, parts))


def _describe_pattern(one: Difference) -> str:
    """Say how consistently the group lies to one side, which is a fact however few the runs are."""
    rises = one.effect.difference.estimate > 0
    side = "Higher" if rises else "Lower"
    if one.tasks:
        agreeing, total = one.tasks[2 * rises], sum(one.tasks)
        if one.tasks[1] == total:
            return "The same in every task"
        return (
            f"{side} in all {total:,} tasks"
            if agreeing == total > 1
            else f"{side} in {agreeing:,} of {format_count(total, 'task')}"
        )
    if one.effect.summary == "ratio":
        return side
    if one.effect.value == one.effect.against:
        return "The same"
    return f"{side} in every run" if one.effect.strength == 1 else f"{side}, with overlap"


def _format_runs(one: Difference) -> str:
    return f"{one.runs[0]:,} against {one.runs[1]:,} runs"


def _format_values(one: Difference) -> str:
    effect, text = one.effect, one.measure.unit.text
    kind = {"median": "typically ", "mean": "" if is_yes_or_no(one.measure) else "on average "}.get(effect.summary, "")
    held = f", {one.held_equal} held equal" if one.held_equal else ""
    return f"{kind}{text(effect.value)} against {text(effect.against)}{held}"


def _format_size(one: Difference) -> str:
    """Word a difference's size from the two figures that are shown with it."""
    if one.measure.unit is Unit.SHARE or min(one.effect.value, one.effect.against) <= 0:
        return ""
    ratio = one.effect.value / one.effect.against
    return _format_ratio(ratio) if ratio >= _TIMES else Unit.SHARE.text(abs(ratio - 1))


def _format_likely_range(one: Difference) -> str:
    ratio, unit = one.effect.ratio, one.measure.unit
    if ratio is None or unit is Unit.SHARE or not ratio.excludes(1):
        low, high = sorted(map(abs, one.effect.difference[1:]))
        if unit is Unit.SHARE:
            return f"the gap is likely {_format_range(_format_points(low), _format_points(high))} points"
        return f"the gap is likely {_format_range(unit.text(low), unit.text(high))}"
    if ratio.estimate >= _TIMES:
        return f"likely {_format_range(*map(_format_ratio, ratio[1:]))}"
    return f"likely {_format_range(*map(Unit.SHARE.text, sorted(abs(edge - 1) for edge in ratio[1:])))}"


def _format_range(low: str, high: str) -> str:
    return f"very near {low}" if low == high else f"{low} to {high}"


def _format_ratio(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.1f}×" if ratio >= 1.1 else f"{ratio:.2f}×"


def _format_points(share: float) -> str:
    return Unit.SHARE.text(share).removesuffix("%")


def format_gap(one: Difference) -> str:
    """Write the difference and its range with signs, for a table."""
    unit = one.measure.unit

    def signed(value: float) -> str:
        size = _format_points(abs(value)) if unit is Unit.SHARE else unit.text(abs(value))
        if not size.strip("0.$ s"):
            return "0"
        return f"{'+' if value > 0 else '−'}{size}"

    estimate, low, high = map(signed, one.effect.difference)
    if unit is Unit.SHARE:
        estimate += " point" if estimate[1:] == "1" else " points"
    return f"{estimate} ({low} to {high})" if one.effect.enough else estimate


def state_finding(one: Difference) -> str:
    return f"{state_claim(one)} ({state_evidence(one)})."


def describe_difference(one: Difference) -> str:
    """Write a whole sentence, whatever the verdict."""
    if is_clear(one):
        return state_finding(one)
    figures = f"{_format_values(one)}; {_format_runs(one)}"
    if one.effect.enough:
        return f"{state_verdict(one)} ({figures})."
    return f"{state_verdict(one)} for {one.group.subject} ({figures}; too few to rule out chance)."


def pick_headline(differences: Sequence[Difference], measures: Collection[str]) -> Difference | None:
    """Pick what a chart of these measures shows best: an opening difference, else any, else the only verdict."""
    about = [one for one in differences if one.measure.name in measures]
    clear = [one for one in pick_opening(differences) if one.measure.name in measures] or pick_leading(about)
    return clear[0] if clear else about[0] if len(about) == 1 else None


def state_verdict(one: Difference) -> str:
    """Give the verdict or, where runs are too few for one, what was observed."""
    if one.verdict is Verdict.TOO_FEW_RUNS:
        return _describe_pattern(one)
    return one.verdict.label + (f"; about {one.runs_needed:,} a group would settle it" if one.runs_needed else "")


def summarise(cohort: Cohort, differences: Sequence[Difference]) -> str:
    """Sum up the comparison as a whole."""
    if not differences:
        return f"No two groups have runs with the same {cohort.held_equal}, so there is nothing to compare."
    measures = len({one.measure for one in differences})
    differing = {one.measure for one in differences if one.verdict is Verdict.DIFFERS}
    sizes = " against ".join(f"{runs:,}" for runs in max((one.runs for one in differences), key=sum))
    scope = f", comparing only runs with the same {cohort.held_equal}" if cohort.held_equal else ""
    untested = {one.measure for one in differences} - {one.measure for one in differences if one.effect.enough}
    if len(untested) == measures:
        advice = f"About {differences[0].runs_needed} in each group would prove a large difference."
        return f"Too few runs to rule out chance ({sizes}{scope}). {advice}"
    if not differing:
        return (
            f"No difference found in {format_count(measures, 'measure')} ({sizes} runs{scope}). "
            "A smaller one may still be there: more runs would show it."
        )
    longer = ""
    if untested:
        longer = f" For {len(untested)}, the runs are too few to rule out chance."
    elif all(measure.total or measure.topic == "length" for measure in differing):
        longer = " All of them grow with the length of a run: call for call, no difference was found."
    return f"{len(differing)} of {measures} measures {'differs' if len(differing) == 1 else 'differ'}{scope}.{longer}"


def explain_no_comparison(cohort: Cohort) -> str | None:
    """Say why there are not two groups to compare, or return None if there are."""
    if len(cohort.groups) > 1:
        return None
    if cohort.matching.empty:
        return "No run passes these filters." if len(cohort.population.runs) else "There are no runs yet."
    if cohort.groups:
        return f"There is only one group here, {cohort.groups[0].subject}, and nothing to set it against."
    by = cohort.selection.by
    return HOW_TO_ADD_OUTCOMES if by == "outcome" else f"None of these runs has a {by.partition(':')[0]}."


def write_notes(cohort: Cohort, *, costs: bool = True) -> list[str]:
    """Say what the reader should know about the runs behind the figures."""
    said = []
    if len(cohort.matching) and cohort.matching["demo"].all():
        said.append("These are the demo's invented runs.")
    if cohort.demo_left_out:
        said.append(f"Kept apart from yours: the demo's {format_count(cohort.demo_left_out, 'invented run')}.")
    if cohort.groups and (lacking := len(cohort.matching) - sum(cohort.choices.values())):
        field = cohort.selection.by.partition(":")[0].replace("finding", "recorded input")
        said.append(f"Left out: {format_count(lacking, 'run')} with no {field}.")
    if unmatched := _find_unmatched(cohort):
        first = cohort.groups[0].subject
        said.append(f"Not compared, since no {first} have the same {cohort.held_equal}: {format_list(unmatched)}.")
    elif alone := _count_unpartnered(cohort):
        said.append(f"Not compared: {format_count(alone, 'run')} whose {cohort.held_equal} the other side lacks.")
    if costs and (unpriced := cohort.runs["cost_usd"].isna()).any():
        models = format_list(
            [shorten(name, 40) for name in cohort.runs["model"][unpriced].fillna("no model").unique()], 2
        )
        said.append(f"Costs leave out {format_count(int(unpriced.sum()), 'run')} with no price ({models}).")
    if others := len(cohort.choices) - len(cohort.groups):
        said.append(f"Not shown: {format_count(others, 'other group')}.")
    if estimated := int(cohort.runs["estimated"].sum()):
        said.append(f"Tokens and costs are estimates in {format_count(estimated, 'run')}.")
    return said


def _find_unmatched(cohort: Cohort) -> list[str]:
    if not cohort.selection.within:
        return []
    codes, strata = cohort.runs["code"].to_numpy(), cohort.strata(cohort.selection.within)
    matched = set(codes[np.isin(strata, strata[codes == 0])])
    return [group.label for code, group in enumerate(cohort.groups) if code not in matched]


def _count_unpartnered(cohort: Cohort) -> int:
    if len(cohort.groups) < 2:
        return 0
    first, strata = cohort.runs["code"].to_numpy() == 0, cohort.strata(cohort.selection.within)
    return int((~np.isin(strata, np.intersect1d(strata[first], strata[~first]))).sum())
