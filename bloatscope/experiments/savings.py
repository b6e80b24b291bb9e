"""What each trim would have saved over one whole run, and where a guard would have fired. No model is asked."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from bloatscope.replay.plan import Plan, Side
from bloatscope.text.titles import choose_heading
from bloatscope.tokens import caching
from bloatscope.tokens.caching import Charge
from bloatscope.trims import parse_trim
from bloatscope.trims.base import Trim
from bloatscope.trims.context import CallContext, Caution
from bloatscope.trims.drop_superseded import DropSuperseded
from bloatscope.trims.guards import find_losses
from bloatscope.trims.parts import Part
from ingest.errors import Refusal
from ingest.model import Block, Fidelity

MOST_CALLS, _STRETCH = 100, 10


class Meter:
    """Adds up the bill of one way to send a run."""

    def __init__(self) -> None:
        self.total = caching.add_charges([])
        self._latest: dict[tuple[str, str | None], Sequence[Block]] = defaultdict(tuple)

    def send(self, side: Side, weight: float) -> None:
        """`weight` is the number of calls that this one stands for."""
        context, call = side.plan.context, side.plan.call
        paid = caching.charge_variant(
            context.ledger, context.number, side.blocks, self._latest[call.thread, call.model]
        )
        sent, read, written = (round(count * weight) for count in (paid.tokens, paid.read, paid.written))
        costs = (paid.cost, paid.cost_without_cache, paid.cost_with_cache)
        self.total += Charge(sent, read, written, *(None if cost is None else cost * weight for cost in costs))
        self._latest[call.thread, call.model] = side.blocks


@dataclass
class RunSaving:
    """What one trim saves and risks on one run."""

    run_id: str
    name: str
    scale: float = 1.0
    """Is above 1 where the charges are scaled up from some of the calls. The counts of calls are not."""
    before: Charge = field(default_factory=lambda: caching.add_charges([]))
    after: Charge = field(default_factory=lambda: caching.add_charges([]))
    calls: int = 0
    incomplete: int = 0
    """Counts the calls whose input the log holds only in part."""
    changed: int = 0
    last_changed: int = 0
    guarded: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    """Counts the calls by the kind of guard that fired."""
    first_warning: tuple[int, Caution] | None = None
    """The call at which a guard first fired, and what it said."""
    refusal: str | None = None
    """Says why the trim could not be applied to some call, which then counts as unchanged."""


@dataclass
class _Variant:
    """What a trim left of one call. Settings of one trim often leave the same, so they share the work on it."""

    original: Side
    left: list[Part]

    @cached_property
    def side(self) -> Side:
        return self.original.plan.variant(self.left)

    @cached_property
    def losses(self) -> list[Caution]:
        return find_losses(self.original.plan.context, self.original.parts, self.side.parts, ())


def measure_run(start: CallContext, trims: Sequence[str]) -> dict[str, RunSaving]:
    """Every call is trimmed afresh from its recorded input."""
    run = start.run
    billed = [number for number in range(1, len(run.calls) + 1) if _is_billed(start.at(number))]
    measured = _pick_stretches(billed)
    scale = len(billed) / len(measured) if measured else 1.0
    savings = {trim: RunSaving(run.id, choose_heading(run), scale=scale) for trim in trims}
    parsed = {trim: parse_trim(trim) for trim in trims}
    baseline, meters = Meter(), {trim: Meter() for trim in trims}
    # The call before a stretch is not counted, but it decides what the cache holds.
    lead_ins = {start.ledger.lifetimes.step(number).previous for number in measured}
    for number in (number for number in billed if number in measured or number in lead_ins):
        weight = scale if number in measured else 0.0
        original = Plan(start.at(number), varied=True).original
        baseline.send(original, weight)
        variants: list[_Variant] = []
        for trim, saving in savings.items():
            trimmed = _apply_trim(original, parsed[trim], saving if weight else None, variants)
            meters[trim].send(trimmed, weight)
    for trim, saving in savings.items():
        saving.before, saving.after = baseline.total, meters[trim].total
    return savings


def _is_billed(context: CallContext) -> bool:
    """Tell whether the log holds the input of a call that was billed. Providers do not bill a rejected one."""
    return context.has_input and not (context.call.error and context.call.usage.input is None)


def _pick_stretches(numbers: Sequence[int]) -> set[int]:
    """Trimming every call takes time that grows with the square of a run's length."""
    if len(numbers) <= MOST_CALLS:
        return set(numbers)
    step = len(numbers) * _STRETCH / MOST_CALLS
    starts = (round((index + 0.5) * step - _STRETCH / 2) for index in range(MOST_CALLS // _STRETCH))
    return {number for first in starts for number in numbers[first : first + _STRETCH]}


def _apply_trim(original: Side, trim: Trim, saving: RunSaving | None, variants: list[_Variant]) -> Side:
    """Trim the call, and book it unless it only leads in. A plan for each trim would prepare the baseline each time."""
    context, parts, refusal = original.plan.context, list(original.parts), None
    try:
        left = context.apply(trim, parts)
    except Refusal as error:
        refusal, left = str(error), parts
    variant = next((known for known in variants if known.left == left), None)
    if variant is None and left != parts:
        variants.append(variant := _Variant(original, left))
    if saving:
        saving.calls += 1
        saving.incomplete += not context.call.tools_known or context.call.fidelity is Fidelity.PARTIAL
        saving.refusal = refusal or saving.refusal
    if saving and variant:
        saving.changed, saving.last_changed = saving.changed + 1, context.number
        # Losing a superseded value is that trim's purpose.
        if not isinstance(trim, DropSuperseded) and (fired := variant.losses):
            saving.guarded += 1
            saving.kinds.update({guard.kind for guard in fired})
            saving.first_warning = saving.first_warning or (context.number, fired[0])
    return variant.side if variant else original
