"""Builds a thread's turns. A tool call is a turn too: its arguments show which values the agent acts on."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from bloatscope.analysis.facts.lazy import lazy
from bloatscope.analysis.facts.naming import singular, spoken
from bloatscope.analysis.facts.speech.turns import Mention, Speaker, Turn
from bloatscope.analysis.facts.thread import Thread, ToolUse
from bloatscope.analysis.facts.values.contacts import read_code
from bloatscope.analysis.facts.values.lexicon import CHOICES, FUNCTION_WORDS, REQUEST_WORDS
from bloatscope.analysis.facts.values.model import WORDS, Value, ValueKind, ValueMatch
from bloatscope.analysis.facts.values.numbers import units_of
from bloatscope.analysis.facts.values.scanner import Choices, choices_from, name_words, scan
from bloatscope.analysis.facts.values.when import FROM_WORD
from bloatscope.text.fields import Fields, Path, leaves
from ingest.jsonio import Json, embedded
from ingest.model import Kind, Role

# Longer messages are pasted material, and longer arguments are content, not values.
_LONGEST_MESSAGE = 6000
_LONGEST_ARGUMENT = 400
_LONGEST_CALL = 4000
_MOST_WORDS = 8
_MOST_CALLS_READ = 200
_LONGEST_NOTICE = 600
_SWITCHES = ("true", "false", "none", "null")
_SPEAKERS = {Role.USER: Speaker.USER, Role.ASSISTANT: Speaker.ASSISTANT}


class CallTurn(Turn):
    def __init__(self, index: int, position: int, fields: Fields, use: ToolUse, choices: Choices) -> None:
        super().__init__(index, position, Speaker.CALL, fields.text, choices)
        self.use = use
        self.fields = fields
        self.arguments: dict[Path, list[Mention]] = {}

    @lazy
    def mentions(self) -> list[Mention]:
        if len(self.text) < _LONGEST_CALL:
            for path, value in leaves(self.fields.value):
                if type(value) in (str, int, float) and (stretch := self.fields.stretch(path)):
                    self.arguments[path] = list(self._in_argument(path, value, *stretch))
        return [mention for mentions in self.arguments.values() for mention in mentions]

    def _in_argument(self, path: Path, value: Json, start: int, end: int) -> Iterator[Mention]:
        raw = self.text[start:end]
        if not raw or len(raw) > _LONGEST_ARGUMENT:
            return
        text = value if "\\u" in raw else raw
        # A value inside a longer text, such as a note, is read with the words around it.
        names = (part for part in path if isinstance(part, str))
        field = spoken(*names) or "argument" if text.count(" ") < _MOST_WORDS + 4 else ""
        for first, last, inner in _values_in(text, isinstance(value, str)):
            yield Mention(self, *((start + first, start + last) if text is raw else (start, end)), inner, field)


@lru_cache(maxsize=16_384)
def _values_in(argument: str, quoted: bool) -> list[ValueMatch]:
    """Digits alone may be an amount or a reference, so they are given as both."""
    if argument.isascii() and argument.isdigit():
        number = [ValueMatch(0, len(argument), Value(ValueKind.NUMBER, float(argument)))] if len(argument) < 10 else []
        code = read_code(argument, 0) if len(argument) > 4 - quoted else None
        return [*number, code] if code else number
    found = scan(argument)
    words = name_words(argument) if all(entry.value.sort in WORDS for entry in found) else ()
    if not words or len(words) > _MOST_WORDS:
        return found
    return (
        []
        if len(words) == 1 and words[0] in _SWITCHES
        else [ValueMatch(0, len(argument), Value(ValueKind.NAME, words))]
    )


def field_units(field: str) -> frozenset[str]:
    return units_of([singular(word) for word in field.split()])


def turns_of(thread: Thread) -> list[Turn]:
    uses = {use.call: use for use in thread.uses}
    schemas = tuple(thread.blocks[at].text for at in thread.positions if thread.blocks[at].kind is Kind.TOOL_SCHEMA)
    choices = _with_arguments(_choices(schemas), thread.uses)
    turns: list[Turn] = []
    for position in thread.positions:
        block = thread.blocks[position]
        if block.kind is Kind.TOOL_CALL:
            turns.append(CallTurn(len(turns), position, thread.fields(position), uses[position], choices))
        elif block.kind is Kind.TEXT and block.role in _SPEAKERS and block.text:
            turns.append(Turn(len(turns), position, _SPEAKERS[block.role], block.text[:_LONGEST_MESSAGE], choices))
        elif turns and block.kind is Kind.TEXT and not block.name and len(block.text) < _LONGEST_NOTICE:
            notice = Turn(len(turns), position, Speaker.USER, block.text, choices)
            notice.notice = notice.announces
            turns += [notice] if notice.notice else []
    return turns


def _with_arguments(choices: Choices, uses: list[ToolUse]) -> Choices:
    """What the agent passes to a tool is a name, even where people write it in lower case."""
    known = dict(choices)
    for use in uses[:_MOST_CALLS_READ]:
        for value in use.arguments.values():
            if isinstance(value, str) and len(value) < 40 and value.replace(" ", "").isalpha():
                words = tuple(value.lower().split())
                if _is_option(words) and words[0] not in FUNCTION_WORDS and words[0] not in FROM_WORD:
                    listed = known.get(words[0], [])
                    if all(words != option for option, _ in listed):
                        known[words[0]] = sorted([*listed, (words, "")], key=lambda entry: -len(entry[0]))
    return known


def _is_option(words: tuple[str, ...]) -> bool:
    common = len(words) == 1 and (words[0] in FUNCTION_WORDS or words[0] in REQUEST_WORDS or words[0] in _SWITCHES)
    return bool(words) and words[0].isalpha() and not common


@lru_cache(maxsize=64)
def _choices(schemas: tuple[str, ...]) -> Choices:
    """The common sets of options, and those that the tools' own schemas list."""
    options = dict(CHOICES)
    for schema in schemas:
        for path, option in leaves(embedded(schema) if '"enum"' in schema else None):
            if len(path) > 2 and path[-2] == "enum" and isinstance(option, str):
                words = tuple(option.lower().replace("_", " ").replace("-", " ").split())
                if _is_option(words):
                    options[words] = spoken(str(path[-3]))
    return choices_from(options)
