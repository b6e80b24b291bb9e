"""The same request made again with other arguments, because the user asked for something else."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from bloatscope.analysis.facts.naming import ToolKind, identifies, nouns, searches, wordset
from bloatscope.analysis.facts.speech import cues
from bloatscope.analysis.facts.speech.conversation import CallTurn
from bloatscope.analysis.facts.speech.turns import Mention, Speaker, Stance, Turn
from bloatscope.analysis.facts.thread import Thread, ToolUse
from bloatscope.analysis.facts.values.model import WORDS, ValueKind, comparable, same

_FREE_TEXT = wordset(
    "query q question text prompt message body content thought expression command cmd code pattern path url summary "
    "description reason note notes comment page offset cursor limit"
)
_FARTHEST = 40


def changed_arguments(
    thread: Thread, turns: Sequence[Turn], old: CallTurn, new: CallTurn
) -> Iterator[tuple[Mention, Mention]]:
    """Pairs of the old argument and the new, for two calls of one tool with no finished task between them."""
    if new.index - old.index > _FARTHEST or not old.use or not new.use:
        return
    said = [turn for turn in turns[old.index : new.index] if turn.speaker is Speaker.USER]
    if not said or _one_of_several(turns, old) or _one_of_several(turns, new):
        return
    old_worked = worked(turns, old)
    corrected = any(turn.says(cues.MISTAKE) for turn in said)
    if old_worked and not corrected and (old.use.action.writes or not _searches(thread, old)):
        return
    if not old.mentions or not new.mentions or (not corrected and _other_target(old.use, new.use)):
        return
    pairs = [(old.arguments[path], after, path) for path, after in new.arguments.items() if old.arguments.get(path)]
    changed = [
        (before[-1], after[-1], str(path[-1]))
        for before, after, path in pairs
        if len(before) == len(after) and same(before[-1].value, after[-1].value) is False
    ]
    if len(changed) == len(new.arguments) > 2:
        return
    for was, now, name in changed:
        if not was.field or not _FREE_TEXT.isdisjoint(now.field.split()) or not comparable(was.value, now.value):
            continue
        looked_up = identifies(name) is not None and old.use.action is not ToolKind.ACT
        if not (looked_up and old_worked) and not _swapped(old, new, was, now):
            earlier = turns[max(0, old.index - _FARTHEST) : old.index]
            if _asked_for(earlier, said, was, now, old_worked=old_worked):
                yield was, now


def worked(turns: Sequence[Turn], call: Turn) -> bool:
    """A booking can fail with no error in its result: the assistant then apologises, or offers something else."""
    if not call.use or call.use.result is None or call.use.failed:
        return False
    after = [turn for turn in turns[call.index + 1 : call.index + 2] if turn.speaker is Speaker.ASSISTANT]
    return not (call.use.action.writes and after and (after[0].says(cues.REFUSAL) or after[0].says(cues.REGRET)))


def _other_target(old: ToolUse, new: ToolUse) -> bool:
    """Cancelling a second order replaces nothing, even if the first could not be cancelled."""
    targets = (field for field in old.arguments if identifies(str(field)) in ("", *nouns(old.tool)))
    return old.action.writes and any(old.arguments[field] != new.arguments.get(field) for field in targets)


def _one_of_several(turns: Sequence[Turn], call: CallTurn) -> bool:
    """Calls made side by side cover several cases; none replaces another."""
    for step in (-1, 1):
        at = call.index + step
        while 0 <= at < len(turns) and abs(at - call.index) < 6 and turns[at].speaker is not Speaker.USER:
            use = turns[at].use
            if use and call.use and use.tool == call.use.tool and use.arguments != call.use.arguments:
                return True
            at += step
    return False


def _searches(thread: Thread, call: CallTurn) -> bool:
    if not call.use or call.use.result is None:
        return False
    result = thread.fields(call.use.result).value
    return searches(call.use.tool) or (isinstance(result, list) and len(result) > 1)


def _swapped(old: CallTurn, new: CallTurn, was: Mention, now: Mention) -> bool:
    """The way back, or the next leg: a value has moved to another argument."""
    return any(
        other.field != was.field and other.value.sort is ValueKind.NAME and other.value == moved.value
        for call, moved in ((new, was), (old, now))
        for other in call.mentions
    )


def _asked_for(earlier: Sequence[Turn], said: list[Turn], was: Mention, now: Mention, *, old_worked: bool) -> bool:
    mentions = [mention for turn in said for mention in turn.mentions]
    if any(same(was.value, other.value) and other.stance is Stance.STATED for other in said[-1].mentions):
        return False
    asked = [mention for mention in mentions if same(now.value, mention.value)]
    if asked:
        last = asked[-1]
        return not (cues.SUPPOSING.search(last.lead) or cues.ALSO.search(last.sentence))
    # People shorten and paraphrase, so a value that came from nowhere else came from the user.
    turn = said[-1]
    if turn.says(cues.SUPPOSING) or (old_worked and turn.says(cues.ALSO)):
        return False
    before = [mention.value for turn in earlier if turn.speaker is Speaker.USER for mention in turn.mentions]
    if now.turn.index - turn.index > 2 or any(same(now.value, value) for value in before):
        return False
    paraphrased = now.value.sort in WORDS and (turn.says(cues.CHANGE) or len(said) == 1)
    was_said = any(same(was.value, value) is not False for value in before)
    return turn.brief and now.value.sort is not ValueKind.CODE and (was_said or paraphrased)
