"""Lists a run's tool calls with their outcomes, and finds those that failed before a retry worked."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from difflib import SequenceMatcher
from enum import Enum, auto
from functools import lru_cache

from msgspec import Struct

from bloatscope.text.fields import read_fields, walk_leaves
from bloatscope.text.terms import extract_terms, measure_likeness
from bloatscope.text.wording import shorten
from bloatscope.tokens.ledger import Ledger
from ingest.jsonio import dumps
from ingest.model import Block, Kind


class SideEffect(Enum):
    READS = auto()
    CHANGES = auto()
    UNKNOWN = auto()
    """A shell, for example, may do either."""


class ToolAction(Struct, frozen=True):
    tool: str
    position: int
    result: int | None
    succeeded: bool
    effect: SideEffect
    thread: str
    call: int
    """The call that made it; for one that is older than the log, the first call that shows it."""


class FailedAttempt(Struct, frozen=True):
    failure: ToolAction
    retry: ToolAction


_READING = frozenset(
    """get list search read find lookup look fetch view query check calculate calc compute think show describe retrieve
    grep glob ls cat inspect browse count verify validate load can is has estimate preview wait poll""".split()  # noqa: SIM905
)
_CHANGING = frozenset(
    """send create update delete remove pay book cancel modify edit write post submit transfer refund charge issue
    add set place schedule reschedule ship exchange return apply patch insert save publish deploy notify remind approve
    reject assign close move rename upload reserve purchase buy sell grant revoke invite enable disable toggle reset
    restart make dispatch change replace register enroll enrol subscribe unsubscribe suspend resume escalate merge
    commit push mark record wire withdraw deposit renew terminate provision""".split()  # noqa: SIM905
)
# Verbs only where they lead a name: `order_parts`, but not `customer_order`.
_LEADING = frozenset({"email", "order", "file", "message", "text", "log", "credit", "invoice", "bill", "call", "page"})
_ASKING = frozenset({"status", "details", "info", "history", "policy", "balance"})
# What is typed into a terminal may do anything, whatever the verb.
_TYPING = frozenset({"stdin", "keys", "keystrokes", "terminal"})
_SETTING = frozenset({"write", "save", "set", "edit", "patch"})
_LOOKING = re.compile(
    r"\s*(?:(?:cd|ls|cat|head|tail|grep|rg|find|pwd|echo|wc|which|whoami|id|stat|file|nl|sort|tree|sed -n|env"
    r"|git (?:status|log|diff|show|branch|grep))\b[^>]*)?"
)
# Arguments that say why or for how long, and not what to do.
_INCIDENTAL = re.compile(
    r"description|thought|reason(?:ing)?|explanation|justification|timeout\w*|yield_time\w*|max_output\w*|attempt"
    r"|retry\w*|(?:request|trace)_?id",
    re.IGNORECASE,
)
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TARGET = re.compile(r"(?:^|_)(?:id|path|file|url|command|cmd|code|script)$|[a-z](?:Id|ID|Path)$")
_COMMAND = re.compile(r'"(?:command|cmd|code|script|keystrokes)"\s*:')
_OPERATION = re.compile(r'"(?:command|action|operation)"\s*:\s*"([a-z]+)"')
_AT_FAULT = re.compile(
    r"not (?:be )?(?:found|exist|valid|recogni[sz]ed)|no (?:such|match|\w+ (?:found|with|named))|unknown|valid"
    r"|missing|require|expected|must|format|ambiguous|bad request|\b(?:400|404|422)\b",
    re.IGNORECASE,
)
_SHELLS = ("bash", "sh", "zsh", "/bin/bash", "/bin/sh", "/bin/zsh")
_RETRY_REACH = 8
_LONGEST_COMPARED = 300


def list_actions(ledger: Ledger) -> list[ToolAction]:
    """List every tool call of a run, in order."""
    found, lifetimes = [], ledger.lifetimes
    for position, block in enumerate(ledger.run.blocks):
        if block.kind is Kind.TOOL_CALL and (
            number := lifetimes.written_by.get(position) or lifetimes.first_sent(position)
        ):
            tool, result = block.name or "", ledger.partner.get(position)
            succeeded = result is not None and result not in ledger.failed
            thread = ledger.run.call(number).thread
            found.append(ToolAction(tool, position, result, succeeded, _find_effect(block), thread, number))
    return found


def split_name(tool: str) -> list[str]:
    """Return the words of a tool's name, without the name of its server."""
    return [word.lower() for word in _NAME_WORD.findall(tool.rpartition("__")[2])]


@lru_cache(maxsize=4096)
def guess_effect(tool: str) -> SideEffect:
    """Guess whether a tool changes anything, from the first verb in its name."""
    words = split_name(tool)
    if _TYPING.intersection(words):
        return SideEffect.UNKNOWN
    for word in words:
        if word in _READING:
            return SideEffect.READS
        if word in _CHANGING:
            return SideEffect.CHANGES
    if words and words[-1] in _ASKING:
        return SideEffect.READS
    return SideEffect.CHANGES if len(words) > 1 and words[0] in _LEADING else SideEffect.UNKNOWN


def _find_effect(call: Block) -> SideEffect:
    """An editor, for one, is named for changing things, and takes a verb that may ask it only to show them."""
    effect = guess_effect(call.name or "")
    verb = _OPERATION.search(call.text, 0, _LONGEST_COMPARED) if effect is SideEffect.CHANGES else None
    return SideEffect.READS if verb and verb[1] in _READING else effect


def list_arguments(call: Block) -> list[str]:
    """List a call's argument values, at least one. The one that names what is acted on comes first."""
    named = sorted(
        walk_leaves(read_fields(call.text).value),
        key=lambda field: (not _TARGET.search(str(field[0][0])), isinstance(field[1], bool)),
    )
    return [str(value) for _, value in named] or [call.text.strip("{} ")]


def runs_command(call: Block) -> bool:
    return bool(_COMMAND.search(call.text))


def is_idempotent(tool: str) -> bool:
    """Tell whether a tool only sets content, so that calling it twice does no more than calling it once."""
    return bool(_SETTING.intersection(split_name(tool)))


def may_change(call: Block) -> bool:
    """Tell whether a call can have changed anything. A command can, unless all of it only looks."""
    if runs_command(call):
        values = list_arguments(call)
        command = values[-1] if values[0] in _SHELLS else values[0]
        return not all(map(_LOOKING.fullmatch, re.split(r"&&|\|\|?|[;\n]", command.replace("2>", ""))))
    return guess_effect(call.name or "") is not SideEffect.READS


def normalise_call(call: Block) -> str:
    """Return a call's arguments in one spelling, without those that do not bear on what it does."""
    value = read_fields(call.text).value
    if not isinstance(value, dict):
        return " ".join(call.text.split())
    essential = {key: item for key, item in value.items() if not _INCIDENTAL.fullmatch(str(key))}
    return " ".join(dumps(essential or value, sort_keys=True).split())


def extract_error(text: str) -> str:
    """Pick the line that states the error, which in a long output is mostly the last such line."""
    lines = text[-4000:].splitlines()
    telling = [line for line in lines if re.search(r"error|fail|fatal|denied|not found|cannot", line, re.IGNORECASE)]
    return telling[-1] if telling and len(lines) > 2 else text


def describe_call(call: Block, length: int = 100) -> str:
    """Write a call in short, as `send_reminder(INV-7, 30)`."""
    return f"{call.name or 'tool'}({shorten(', '.join(list_arguments(call)), length)})"


def find_failed_attempts(ledger: Ledger, made: list[ToolAction] | None = None) -> Iterator[FailedAttempt]:
    """Find each failed call that a later, successful call of the same tool made good."""
    blocks = ledger.run.blocks
    waiting: dict[tuple[str, str], deque[ToolAction]] = defaultdict(lambda: deque(maxlen=_RETRY_REACH))
    streaks: dict[str, list[ToolAction]] = defaultdict(list)
    for action in (made or list_actions(ledger)) if ledger.failed else ():
        failures, streak = waiting[action.thread, action.tool], streaks[action.thread]
        if action.succeeded:
            for failure in [failure for failure in failures if (failure.result or 0) < action.position]:
                # A lookup whose arguments were at fault, and that is tried again at once, has the same aim with any.
                pair = blocks[failure.position], blocks[action.position]
                at_once = failure in streak[-_RETRY_REACH:] and _AT_FAULT.search(blocks[failure.result or 0].text[:500])
                if (at_once and (action.effect is SideEffect.READS or _fixes_arguments(*pair))) or _has_same_aim(*pair):
                    failures.remove(failure)
                    yield FailedAttempt(failure, action)
            streak.clear()
        elif action.result is not None:
            failures.append(action)
            streak.append(action)


def _fixes_arguments(failed: Block, retry: Block) -> bool:
    """Tell whether the retry keeps half of the arguments or more, and all that name what is acted on."""
    before, after = (dict(walk_leaves(read_fields(call.text).value)) for call in (failed, retry))
    changed = [path for path, value in before.items() if after.get(path) != value]
    targets = [path for path in changed if _TARGET.search(str(path[0]))]
    return bool(before) and not targets and 2 * len(changed) <= len(before) and not runs_command(failed)


def _has_same_aim(failed: Block, retry: Block) -> bool:
    before, after = list_arguments(failed), list_arguments(retry)
    first, second = before[0], after[0]
    if before == after:
        return True
    if runs_command(failed):
        # Commands that differ in one word do different things, but a retry may add a flag or a variable.
        tried, worked = (
            extract_terms(" ".join(values) if values[0] in _SHELLS else values[0]) for values in (before, after)
        )
        return tried <= worked and measure_likeness(tried, worked) >= 0.5
    if first == second:
        return (
            len(first) > 2 or measure_likeness(extract_terms(" ".join(before)), extract_terms(" ".join(after))) >= 0.6
        )
    # A retry may mend the spelling of what it acts on, but not name something else.
    if max(len(first), len(second)) > _LONGEST_COMPARED or re.sub(r"\D", "", first) != re.sub(r"\D", "", second):
        return False
    names = (first.rpartition("/")[2], second.rpartition("/")[2])
    return all(SequenceMatcher(None, a.lower(), b.lower()).ratio() >= 0.8 for a, b in (names, (first, second)))
