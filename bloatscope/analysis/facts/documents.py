"""Finds a policy, document or plan beside its later version, and a text result beside a newer answer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from bloatscope.analysis.facts.differences import find_differences
from bloatscope.analysis.facts.files import handles_files
from bloatscope.analysis.facts.model import Origin
from bloatscope.analysis.facts.naming import ToolKind, find_nouns, make_wordset, split_name, stem_all
from bloatscope.analysis.facts.thread import Thread, ToolUse
from bloatscope.analysis.facts.timeline import Reading, Timeline
from bloatscope.analysis.facts.values.lexicon import MONTHS, list_content_words
from bloatscope.analysis.facts.values.model import ValueKind
from bloatscope.analysis.facts.values.scanner import scan
from bloatscope.text.marks import Mark
from bloatscope.text.wording import format_count
from bloatscope.tokens.sources import Source
from ingest.jsonio import dumps
from ingest.model import Kind

_DOCUMENTS = make_wordset(
    "policy plan spec specification agenda contract agreement itinerary checklist draft guideline guidelines terms "
    "rules runbook handbook procedure playbook brief proposal quote sop manual roadmap"
)
_TITLE = re.compile(
    r"""\s*<\w+ [^>\n]*?(?:title|name)=["']([^"'\n]{1,120})|\W{0,8}([^\n:.]{1,120}+(?:\.\w[^\n:.]{0,40}+){0,3})"""
)
_VERSION = re.compile(r"\b(?:v|version |rev\.? ?|revision |edition |draft )(\d{1,4}(?:\.\d{1,3}){0,2})\b")
_ANNOUNCED = re.compile(r"(.*?)\b(?:replac|supersed|effective|in force|takes effect|with (?:immediate )?effect)")
_NEWER = re.compile(r"\b(?:updated?|revised|new|amended|latest|final|corrected|supersedes|replaces|current)\b")
_OLDER = re.compile(r"\b(?:superseded|archived|deprecated|obsolete|outdated|withdrawn)\b")
_EDITION_WORDS = make_wordset(
    "version rev revision edition updated revised amended latest final effective dated archived superseded deprecated "
    "supersedes replaces document here"
) | frozenset(MONTHS)
_CHANGED = re.compile(r"\b(?:now|updated|changed|moved|rescheduled|revised|delayed|reassigned|new)\b", re.IGNORECASE)
_HEADER = 200
_SHORT = 600
_LONGEST_SUBJECT = 40
_EVER_CHANGING = make_wordset("time clock date next output log logs snapshot screenshot browser page stdin")
_PLANNING = make_wordset("todo todos plan")


def find_document_timelines(thread: Thread) -> Iterator[Timeline]:
    versions = list(_pair_versions(thread))
    compared = {(old, new) for _, old, new in versions}
    for name, old, new in versions:
        yield from _compare_texts(thread, name, old, new, Origin.DOCUMENT)
    for name, old, new in _pair_answers(thread):
        if (old, new) not in compared and (new, old) not in compared:
            yield from _compare_texts(thread, name, old, new, Origin.RECORD)
    yield from _follow_plans(thread)


def _pair_versions(thread: Thread) -> Iterator[tuple[str, int, int]]:
    """Yield the pairs of texts that share a title, and whose headers say which is the later."""
    latest: dict[frozenset[str], int] = {}
    for position in thread.positions:
        block = thread.blocks[position]
        if block.kind not in (Kind.TEXT, Kind.DOCUMENT, Kind.TOOL_RESULT) or block.text.startswith(("{", "[{")):
            continue
        title = _read_title(block.text)
        if not _is_document(title) and thread.ledger.sources[position] is not Source.RETRIEVAL:
            continue
        # What follows the version, as in "v2 replaces the earlier one", is no part of the name.
        title = match[1] if (match := _ANNOUNCED.match(title)) and _is_document(match[1]) else title
        name = [word for word in list_content_words(title) if word not in _EDITION_WORDS]
        key = stem_all(name)
        if not key or (block.kind is Kind.TEXT and not re.search(r"[\n:]", block.text[:_HEADER])):
            continue
        earlier = latest.setdefault(key, position)
        order = _compare_headers(thread.blocks[earlier].text, block.text) if earlier != position else 0
        if order:
            yield " ".join(name), *((earlier, position) if order > 0 else (position, earlier))
        if order > 0:
            latest[key] = position


def _read_title(text: str) -> str:
    match = _TITLE.match(text)
    return (match[1] or match[2]).lower() if match else ""


def _is_document(title: str) -> bool:
    return (
        not _DOCUMENTS.isdisjoint(title.replace(",", " ").replace("*", " ").replace("-", " ").split())
        or "price list" in title
    )


def _compare_headers(first: str, second: str) -> int:
    """Return 1 if the second is the later version, -1 if the first is, and 0 if they do not say."""
    headers = [text[:_HEADER].lower() for text in (first, second)]
    if headers[0] == headers[1]:
        return 0
    titles = [_read_title(text) for text in (first, second)]
    for editions in ([_read_version(header) for header in headers], [_read_date(text) for text in (first, second)]):
        if all(editions) and editions[0] != editions[1]:
            return 1 if editions[1] > editions[0] else -1
    retired = [bool(_OLDER.search(title)) for title in titles]
    if retired[0] != retired[1]:
        return 1 if retired[0] else -1
    return int(bool(_NEWER.search(titles[1]) or (_VERSION.search(titles[1]) and not _VERSION.search(titles[0]))))


def _read_version(header: str) -> tuple[int, ...]:
    match = _VERSION.search(header)
    return tuple(map(int, match[1].split("."))) if match else ()


def _read_date(text: str) -> tuple[int, ...]:
    header = text[:_HEADER].lower()
    stamp = re.search(r"\b(?:effective|updated|revised|dated|as of|valid from)\b.{0,40}", header)
    said = stamp[0] if stamp else _read_title(text)
    for _, _, value in scan(said):
        if value.sort is ValueKind.DATE and value.parts.year:
            return value.parts.year, value.parts.month or 0, value.parts.day or 0
    year = re.search(r"\b20\d\d\b", said)
    return (int(year[0]),) if year and _is_document(_read_title(text)) else ()


def _pair_answers(thread: Thread) -> Iterator[tuple[str, int, int]]:
    """Yield the pairs of prose results that answer one request, or that tell of a change to one thing."""
    latest: dict[str, ToolUse] = {}
    for use in thread.uses:
        if use.result is None or use.failed or handles_files(use) or "search" in split_name(use.tool):
            continue
        # A flag such as `refresh` does not make it another request.
        asked = {name: value for name, value in use.arguments.items() if not isinstance(value, bool)}
        subject = next((str(value) for value in asked.values() if type(value) in (str, int)), "")
        text, request = thread.blocks[use.result].text, use.tool + dumps(asked, sort_keys=True)
        named = 1 < len(subject) < _LONGEST_SUBJECT and subject in text
        polled = use.action is ToolKind.READ or (use.action is ToolKind.UNKNOWN and subject and len(text) < _SHORT)
        earlier = latest.get(request) if polled else None
        if (
            earlier is None
            and named
            and len(text) < _SHORT
            and (use.action is ToolKind.UPDATE or _CHANGED.search(text))
        ):
            earlier = latest.get(subject)
        old = earlier.result if earlier and not _is_volatile(use) else None
        if old is not None and None in (thread.fields(old).value, thread.fields(use.result).value):
            yield subject[:_LONGEST_SUBJECT] or " ".join(find_nouns(use.tool)), old, use.result
        latest.update(dict.fromkeys((request, subject) if named else (request,), use))


def _is_volatile(use: ToolUse) -> bool:
    """Tell whether the result differs every time, as a clock or the output of a process does."""
    return use.supposed or not _EVER_CHANGING.isdisjoint(split_name(use.tool))


def _compare_texts(thread: Thread, name: str, old: int, new: int, origin: Origin) -> Iterator[Timeline]:
    before, after, carry = thread.blocks[old].text, thread.blocks[new].text, thread.ledger.lifetimes
    together = (carry.last_sent(min(old, new)) or 0) >= (carry.first_sent(max(old, new)) or 1)
    if before == after or not together:
        return
    header = match.end() if origin is Origin.DOCUMENT and (match := _TITLE.match(before)) else 0
    found = [difference for difference in find_differences(before, after, name) if difference.old[0] >= header]
    found = [difference for difference in found if not _EDITION_WORDS & set(difference.label.split())]
    for one, other, label in found:
        readings = [
            Reading(text[slice(*stretch)], text[slice(*stretch)].lower(), [Mark(position, *stretch)])
            for text, stretch, position in ((before, one, old), (after, other, new))
        ]
        key = " ".join(dict.fromkeys(f"{name} {label}".split()))
        yield Timeline(key, origin, readings, label=label)
    # The rest of a long old version is as outdated as the values that changed.
    if origin is Origin.DOCUMENT and (not found or len(before) > _SHORT) and len(after) * 3 > len(before):
        titles = [_read_title(text) for text in (before, after)]
        titles = titles if titles[0] != titles[1] else ["the earlier version", "the later version"]
        yield Timeline(name, origin, [Reading(titles[0], 0, [Mark(old)]), Reading(titles[1], 1, [Mark(new)])])


def _follow_plans(thread: Thread) -> Iterator[Timeline]:
    """Yield the timeline of a to-do list, which its tool is sent whole each time."""
    uses = [use for use in thread.uses if not _PLANNING.isdisjoint(split_name(use.tool)) and use.succeeded]
    readings = [
        Reading(summary, thread.blocks[use.call].text, [Mark(use.call)])
        for use in uses
        if use.call is not None and (summary := _summarise_plan(use))
    ]
    if len(readings) > 1:
        changed = [new for old, new in pairwise(readings) if old.identity != new.identity]
        yield Timeline("plan", Origin.DOCUMENT, [readings[0], *changed])


def _summarise_plan(use: ToolUse) -> str | None:
    steps = next((value for value in use.arguments.values() if isinstance(value, list)), None)
    if (
        not steps
        or not all(isinstance(step, dict) and "status" in step for step in steps)
        or use.arguments.get("merge")
    ):
        return None
    done = sum(step["status"] in ("completed", "done") for step in steps)
    started = sum("progress" in str(step["status"]) for step in steps)
    return f"{format_count(len(steps), 'step')}, {done} done" + f", {started} under way" * bool(started)
