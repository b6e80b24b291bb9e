"""Reads postal addresses, phone numbers, e-mail addresses and references."""

from __future__ import annotations

import re

from bloatscope.analysis.facts.values.lexicon import FUNCTION_WORDS, MONTHS, WEEKDAYS
from bloatscope.analysis.facts.values.model import Value, ValueKind, ValueMatch

_STREET = (
    "street|st|road|rd|avenue|ave|lane|ln|drive|dr|boulevard|blvd|way|court|ct|place|pl|terrace|close|crescent|"
    "square|sq|row|gardens|grove|hill|park|parkway|pkwy|highway|hwy|circle|trail|walk|quay|wharf|mews|plaza|alley|"
    "parade|rise|view|green|loop|yard|embankment|broadway|bend|ridge|crossing|cove|heights|pike|meadows?|vale|croft"
)
_KINDS_OF_STREET = {*_STREET.split("|"), "rue", "north", "south", "east", "west"}
_PROPER = r"[A-ZÀ-Þ][\w'’-]*"
_UNIT = r"(?i:apt|apartment|flat|suite|ste|unit|floor)\.? #?(?:\d\w*|[A-Z]\d*)\b"
_FULL_POSTCODE = r"[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|(?<=[A-Z]{2} )\d{5}(?!-)"
_POSTCODE = _FULL_POSTCODE + r"|\d{4} ?[A-Z]{2}\b|\d{4,5}(?:-\d{3,4})?"
_NOT_PLACE = "|".join(word.capitalize() for word in (*MONTHS, *WEEKDAYS, "i", "please", "thanks", "and", "not"))
_TOWN = rf"(?!(?:{_NOT_PLACE})\b){_PROPER}"
_REST = (
    rf"(?:,? (?P<unit>{_UNIT}))?"
    rf"(?P<town>(?:(?:, | in )(?:(?:{_POSTCODE}) )?{_TOWN}(?: (?!(?:{_POSTCODE})){_TOWN}){{0,2}}"
    rf"|,? (?:{_POSTCODE})\b){{0,4}})"
)
_HOUSE = r"(?P<house>\d{1,5}[A-Za-z]?)"
_NUMBER_FIRST = re.compile(
    rf"(?:(?P<flat>{_UNIT}),? )?{_HOUSE},? (?P<street>"
    rf"(?:(?:[^\W\d][\w'’.-]*|\d+(?:st|nd|rd|th)) ){{1,3}}(?i:{_STREET})\b(?: [NS][EW]\b)?"
    rf"|(?i:rue|avenue|boulevard|place|quai|chemin|allée) (?:(?:de|du|des|la) |[ld]['’]){{0,2}}{_PROPER}(?: {_PROPER})?"
    r"|[A-Z][a-z]+(?:gate|side|way)\b"
    # Any name will do for a street, if a town and a postcode follow.
    rf"|{_TOWN}(?: {_PROPER}){{0,2}}(?=(?:, {_PROPER}(?: {_PROPER}){{0,2}}){{1,2}},? (?:{_FULL_POSTCODE})\b)){_REST}"
)
_STREET_FIRST = re.compile(
    rf"(?P<street>(?:{_PROPER}(?:er |-))?(?=[A-ZÀ-Þ])[\w-]*?"
    r"(?i:stra(?:ss|ß)e|str\.|weg|platz|allee|gasse|damm|ufer|straat|laan|gracht|kade|plein|gatan|vägen|gade|vej|veien)"
    rf"|(?:Via|Viale|Calle|Carrer|Rua|Avenida|Piazza) (?:[a-z]{{2,5}} ){{0,2}}{_PROPER}(?: {_PROPER})?,?) {_HOUSE}\b"
    rf"(?P<flat>){_REST}"
)
_PHONE = re.compile(r"(?:\+\d{1,3}[ .-]?)?(?:\(\d{1,5}\)[ .-]?)?\d{1,12}(?:[ .-]\d{2,8}){0,5}(?![\w-]|[.,]\d)")
_PHONE_SHAPE = re.compile(r"[+(]|0\d{1,4}[ -]|(?:1-)?(?:\d{3}[ .-])?\d{3}[.-]\d{4}$|\d{3} \d{3} \d{4}$|0\d{9,10}$")
_EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
_GROUPED = re.compile(
    r"[A-Z]{2} ?\d{2,4}(?: [A-Z\d]{2,4}\b){2,7}|\d{4}(?: \d{4}){1,4}\b|[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b"
)
_CODE = re.compile(r"#?\w+(?:[./:-]+\w+)*")
_PIECE = re.compile(r"[^\W_]+")
_VERSION = re.compile(r"v?\d+(?:\.\d+){1,2}(?:-\w+)?|v\d+")
_FILE_OR_HOST = re.compile(r"[\w/:.-]{2,}\.([a-z]{2,4})(?:/|$)")


def read_address(text: str, start: int) -> ValueMatch | None:
    match = _NUMBER_FIRST.match(text, start) or _STREET_FIRST.match(text, start)
    if not match:
        return None
    street = re.findall(r"\w+", match["street"].casefold())
    if match["street"].islower() and not (
        FUNCTION_WORDS.isdisjoint(street) and street[-1] in ("street", "road", "avenue", "boulevard", "lane", "st")
    ):
        return None
    if match.re is _NUMBER_FIRST and (street[0] in FUNCTION_WORDS or street[0] in ("pm", "am")):
        return None
    unit = match["flat"] or match["unit"]
    name = max([word for word in street if word not in _KINDS_OF_STREET] or street[:1], key=len)[:6]
    postcode = re.search(_POSTCODE, match["town"])
    parts = (match["house"].lower(), name, unit and unit.split()[-1].lower(), postcode and postcode[0].replace(" ", ""))
    return ValueMatch(start, match.end(), Value(ValueKind.ADDRESS, tuple(part or None for part in parts)))


def read_phone(text: str, start: int) -> ValueMatch | None:
    match = _PHONE.match(text, start)
    if not match or len(match[0]) < 8 or not _PHONE_SHAPE.match(match[0]):
        return None
    digits = re.sub(r"\D", "", match[0]).lstrip("0")
    return ValueMatch(start, match.end(), Value(ValueKind.PHONE, digits)) if 7 <= len(digits) <= 15 else None


def read_email(text: str, start: int) -> ValueMatch | None:
    match = _EMAIL.match(text, start)
    return ValueMatch(start, match.end(), Value(ValueKind.EMAIL, match[0].lower())) if match else None


def read_code(text: str, start: int, *, grouped: bool = False) -> ValueMatch | None:
    """Read an id, a version, a host or a file name. Only one of the same shape can replace it."""
    match = (_GROUPED if grouped else _CODE).match(text, start)
    if not match or len(match[0]) < 2:
        return None
    code = match[0].lower().lstrip("#").replace(" ", "")
    if "." in code and (named := _FILE_OR_HOST.match(code)):
        shapes = {"." + named[1]}
    elif not any(map(str.isdigit, code)):
        return None
    elif _VERSION.fullmatch(code):
        code, shapes = code.lstrip("v"), {"version"}
    elif code.isalnum():
        # A typo may lose or add one character.
        shapes = {f"{code.isdigit()} {length}" for length in (len(code), len(code) + 1)}
    else:
        shapes = {_PIECE.sub("x", code)}
    return ValueMatch(start, match.end(), Value(ValueKind.CODE, code, frozenset(shapes)))
