"""Reads what the names of tools and fields say about them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache
from itertools import takewhile

from bloatscope.text.terms import Terms, extract_terms


class ToolKind(Enum):
    READ = auto()
    UPDATE = auto()  # sets fields of something that exists
    ACT = auto()  # anything else with an effect: book, send, cancel
    UNKNOWN = auto()

    @property
    def writes(self) -> bool:
        return self in (ToolKind.UPDATE, ToolKind.ACT)


def make_wordset(text: str) -> frozenset[str]:
    return frozenset(text.split())


_VERBS = {
    ToolKind.READ: make_wordset(
        "get find search list lookup look fetch read check query show view describe retrieve inspect browse poll "
        "track load count calculate compute estimate compare think"
    ),
    ToolKind.UPDATE: make_wordset(
        "update set change modify edit patch rename reschedule reassign assign move amend adjust correct configure "
        "scale resize upgrade downgrade extend"
    ),
    ToolKind.ACT: make_wordset(
        "create add book reserve buy purchase pay send submit schedule place make transfer cancel delete remove "
        "return exchange refund close approve reject deploy play start stop restart run execute post share rent "
        "issue ship write save insert register apply request dispatch charge raise confirm mark resolve escalate "
        "invite notify renew suspend resume enable disable activate deactivate"
    ),
}
_ACTION_OF = {verb: action for action, verbs in _VERBS.items() for verb in verbs}
_SUPPOSING = make_wordset("preview simulate simulation dry dryrun whatif roll random generate shuffle next pop dequeue")
_REMEMBERING = make_wordset("memory memories recall remember notes preferences profile")
_UNDOING = make_wordset("cancel remove delete release unsubscribe void revoke unassign discard archive")
_FILLER = make_wordset("detail info information data by for of the to all tool api mcp function new current latest id")
_WORD = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+(?![a-z])|\d+|[^\W\d_a-zA-Z]+")
# Only letters of scripts that part their words with spaces can lengthen a value. An escaped line break cannot.
_JOINED_BEFORE = re.compile(r"(?:(?<!\\)[0-9A-Za-z_À-ӿ]|[0-9A-Za-z][-.])$")
_JOINED_AFTER = re.compile(r"[0-9A-Za-z_À-ӿ]|[-.@][0-9A-Za-z]")
_OWN_ID = make_wordset("id uuid guid pk")
_OTHER_ID = make_wordset("number no ref reference sku isbn iban arn slug sha vin serial")
_OF_THE_EXCHANGE = make_wordset("version request trace call tool span correlation")
_NOT_NUMBERING = _OF_THE_EXCHANGE | make_wordset("phone mobile fax page line house street room seat")
_VOLATILE = make_wordset(
    "timestamp etag elapsed latency took nonce cursor uptime now modified updated fetched retrieved checked generated "
    "attempt message msg success ok ms wall"
)


@lru_cache(maxsize=8192)
def split_name(name: str) -> tuple[str, ...]:
    """Split a name into lower-case words: `getOrderID` and `get_order_id` both give get, order, id."""
    return tuple(word.lower() for word in _WORD.findall(name))


def stands_alone(text: str, start: int, end: int) -> bool:
    """Tell whether a stretch is a whole value, and not part of a longer one, as A-1001 is of scan-A-1001-7."""
    before, after = text[max(0, start - 2) : start], text[end : end + 2]
    return not (_JOINED_BEFORE.search(before) or _JOINED_AFTER.match(after))


def names_whole(text: str, value: str) -> bool:
    """Tell whether the text holds the value as a whole."""
    return bool(value) and any(stands_alone(text, *found.span()) for found in re.finditer(re.escape(value), text))


def stem_all(parts: Iterable[str]) -> Terms:
    """Return the stems of these words. Short ones stay, since `UK` or `db` may tell two names apart."""
    return frozenset(term for word in parts for term in extract_terms(word) or (word,))


def make_singular(word: str) -> str:
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith(("sses", "xes", "ches", "shes")):
        return word[:-2]
    return word[:-1] if word.endswith("s") and not word.endswith(("ss", "us", "is")) and len(word) > 3 else word


@lru_cache(maxsize=4096)
def classify_tool(tool: str) -> ToolKind:
    return next((_ACTION_OF[word] for word in split_name(tool) if word in _ACTION_OF), ToolKind.UNKNOWN)


def is_hypothetical(name: str) -> bool:
    """Tell whether a tool or a flag gives no real state, as a preview or a dry run does not."""
    return not _SUPPOSING.isdisjoint(split_name(name))


def recalls(tool: str) -> bool:
    """Tell whether the tool returns what is remembered about the user."""
    return not _REMEMBERING.isdisjoint(split_name(tool))


def undoes(tool: str) -> bool:
    """Tell whether the tool cancels or removes something, so that it is right to pass it an old value."""
    return not _UNDOING.isdisjoint(split_name(tool))


@lru_cache(maxsize=4096)
def find_nouns(name: str) -> tuple[str, ...]:
    """Return what a tool or a list is about: order for `get_order_details`, bill for `get_bills_for_customer`."""
    parts = split_name(name)
    verb = next((at for at, word in enumerate(parts) if word in _ACTION_OF), None)
    if verb is not None and len(parts) > 1:
        parts = parts[verb + 1 :] or parts[:verb]
    head = takewhile(lambda word: word not in ("for", "by"), parts)
    return _drop_fillers(head) or _drop_fillers(parts)


def _drop_fillers(parts: Iterable[str]) -> tuple[str, ...]:
    return tuple(noun for word in parts if (noun := make_singular(word)) not in _FILLER and not word.isdigit())


@lru_cache(maxsize=8192)
def find_id_kind(field: str) -> str | None:
    """Return the kind of thing that a field identifies: "order" for `order_id`, "" for `id`, else None."""
    *stem, last = split_name(field) or ("",)
    excepted = _OF_THE_EXCHANGE if last in _OWN_ID else _NOT_NUMBERING
    if (last in _OWN_ID or last in _OTHER_ID) and not (stem and stem[-1] in excepted):
        return " ".join(stem)
    return None


@lru_cache(maxsize=8192)
def is_own_id(field: str) -> bool:
    """Tell whether the id never moves to another thing, as a flight number or a seat number may."""
    return find_id_kind(field) is not None and split_name(field)[-1] in _OWN_ID


@lru_cache(maxsize=8192)
def is_volatile(field: str) -> bool:
    """Tell whether the field describes the response and not the record, and so differs every time."""
    parts = split_name(field)
    return not _VOLATILE.isdisjoint(parts) or (parts[-1:] == ("id",) and find_id_kind(field) is None)


@lru_cache(maxsize=8192)
def spell_out(*names: str) -> str:
    """Write field names as words, without repeats: `address` and `address_city` give "address city"."""
    return " ".join(dict.fromkeys(word for name in names for word in split_name(name) or (name,)))
