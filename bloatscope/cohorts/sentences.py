"""Words a comparison, the same on the page and in the terminal."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from bloatscope.cohorts.comparison import Difference
from bloatscope.cohorts.grouping import Cohort
from bloatscope.cohorts.measures import Unit, is_yes_or_no
from bloatscope.cohorts.population import format_field_noun
from bloatscope.text.verdict import Verdict
from bloatscope.text.wording import counted, listed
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
    rises, size = one.effect.difference.estimate > 0, _format_size(one)[0]
    fewer = "fewer" if one.measure.unit in (Unit.TOKENS, Unit.COUNT) else "less"
    words = {"more": ("more", fewer), "higher": ("higher", "lower"), "longer": ("longer", "less")}
    phrase = one.measure.phrase.format_map({key: f"{size} {pair[not rises]}".strip() for key, pair in words.items()})
    subject = one.group.subject
    return f"{subject[0].upper()}{subject[1:]} {phrase} than {one.against.subject}"


def state_evidence(one: Difference) -> str:
    """Write, for example: typically 900 against 430; likely 1.6× to 2.8×; 27 against 23 runs."""
    return f"{_format_values(one)}; {_format_size(one)[1]}; {_format_runs(one)}"


def _format_runs(one: Difference) -> str:
    return f"{one.runs[0]:,} against {one.runs[1]:,} runs"


def _format_values(one: Difference) -> str:
    effect, text = one.effect, one.measure.unit.text
    kind = {"median": "typically ", "mean": "" if is_yes_or_no(one.measure) else "on average "}.get(effect.summary, "")
    return f"{kind}{text(effect.value)} against {text(effect.against)}"


def _format_size(one: Difference) -> tuple[str, str]:
    """Word a difference's size, for the claim, and its likely range, for the evidence."""
    ratio, unit = one.effect.ratio, one.measure.unit
    if ratio is None or unit is Unit.SHARE or not ratio.excludes(1):
        low, high = sorted(map(abs, one.effect.difference[1:]))
        if unit is Unit.SHARE:
            return "", f"the gap is likely {_format_range(_format_points(low), _format_points(high))} points"
        return "", f"the gap is likely {_format_range(unit.text(low), unit.text(high))}"
    if ratio.estimate >= 1.5:
        times, *ends = map(_format_ratio, ratio)
        return times, f"likely {_format_range(*ends)}"
    low, high = sorted(abs(edge - 1) for edge in ratio[1:])
    percent = Unit.SHARE.text
    return percent(abs(ratio.estimate - 1)), f"likely {_format_range(percent(low), percent(high))}"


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


def describe_difference(one: Difference) -> str:
    """Write a whole sentence, whatever the verdict."""
    if one.verdict is Verdict.DIFFERS:
        return f"{state_claim(one)} ({state_evidence(one)})."
    return f"{state_verdict(one)} ({_format_values(one)}; {_format_runs(one)})."


def pick_headline(differences: Sequence[Difference], measures: Collection[str]) -> Difference | None:
    """Pick what a chart of these measures shows best: a leading difference, else any, else the only verdict."""
    about = [one for one in differences if one.measure.name in measures]
    clear = [one for one in pick_leading(differences) if one.measure.name in measures] or pick_leading(about)
    return clear[0] if clear else about[0] if len(about) == 1 else None


def state_verdict(one: Difference) -> str:
    if one.runs_needed is None:
        return one.verdict.label
    purpose = "would do" if one.verdict is Verdict.TOO_FEW_RUNS else "would settle it"
    return f"{one.verdict.label}; about {one.runs_needed:,} a group {purpose}"


def summarise(cohort: Cohort, differences: Sequence[Difference]) -> str:
    """Sum up the comparison as a whole."""
    if not differences:
        return f"No two groups have runs with the same {_name_strata(cohort)}, so there is nothing to compare."
    measures = len({one.measure for one in differences})
    differing = {one.measure for one in differences if one.verdict is Verdict.DIFFERS}
    sizes = " against ".join(f"{runs:,}" for runs in max((one.runs for one in differences), key=sum))
    if all(one.verdict is Verdict.TOO_FEW_RUNS for one in differences):
        needed = differences[0].runs_needed
        return f"Too few runs to tell ({sizes}). About {needed} in each group would show a large difference."
    scope = f", comparing only runs with the same {_name_strata(cohort)}" if cohort.selection.within else ""
    if not differing:
        return (
            f"No difference found in {counted(measures, 'measure')} ({sizes} runs{scope}). "
            "A smaller one may still be there: more runs would show it."
        )
    longer = ""
    if all(measure.total or measure.topic == "length" for measure in differing):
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


def write_notes(cohort: Cohort) -> list[str]:
    """Say what the reader should know about the runs behind the figures."""
    said = []
    if len(cohort.matching) and cohort.matching["demo"].all():
        said.append("These are the demo's invented runs.")
    if cohort.demo_left_out:
        said.append(f"Kept apart from yours: the demo's {counted(cohort.demo_left_out, 'invented run')}.")
    if cohort.groups and (lacking := len(cohort.matching) - sum(cohort.choices.values())):
        field = cohort.selection.by.partition(":")[0].replace("finding", "recorded input")
        said.append(f"Left out: {counted(lacking, 'run')} with no {field}.")
    if unmatched := _find_unmatched(cohort):
        first = cohort.groups[0].subject
        said.append(f"Not compared, since no {first} have the same {_name_strata(cohort)}: {listed(unmatched)}.")
    if others := len(cohort.choices) - len(cohort.groups):
        said.append(f"Not shown: {counted(others, 'other group')}.")
    if estimated := int(cohort.runs["estimated"].sum()):
        said.append(f"Tokens and costs are estimates in {counted(estimated, 'run')}.")
    return said


def _find_unmatched(cohort: Cohort) -> list[str]:
    if not cohort.selection.within:
        return []
    codes, strata = cohort.runs["code"].to_numpy(), cohort.strata(cohort.selection.within)
    matched = set(codes[np.isin(strata, strata[codes == 0])])
    return [group.label for code, group in enumerate(cohort.groups) if code not in matched]


def _name_strata(cohort: Cohort) -> str:
    return " and ".join(format_field_noun(field) for field in cohort.selection.within)
