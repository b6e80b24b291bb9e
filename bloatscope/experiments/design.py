"""Which calls and which trims: what a URL, a command line and a saved experiment all hold."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct, structs

from bloatscope.text.wording import quote_text, shorten
from bloatscope.trims import TRIMS, parse_trim
from bloatscope.trims.combination import Combination
from ingest.errors import Refusal

# Restoring a rule shortens nothing, and `auto` stands for its three parts.
_UNUSUAL = ("restore-instructions", "shrink-results", "mask-in-steps", "cache-markers")
USUAL_TRIMS = tuple(name for name, kind in TRIMS.items() if not kind.NEEDS_MODEL and name not in _UNUSUAL)
RANGES = {"runs": (1, 100_000), "calls": (1, 1000), "seed": (0, 999_999_999)}


class Design(Struct, frozen=True, omit_defaults=True):
    trims: tuple[str, ...] = ()
    """Each is applied alone, so one trim may stand several times with other settings. None means the usual ones."""
    saved_set: str = ""
    """Is NAME or NAME@VERSION. Without it, the fields below describe a sample."""
    where: tuple[str, ...] = ()
    runs: int = 25
    calls: int = 2
    """Is how many calls of each run are put to a model."""
    seed: int = 1

    @property
    def arms(self) -> tuple[str, ...]:
        return self.trims or USUAL_TRIMS

    @classmethod
    def from_query(cls, values: Callable[[str], Sequence[str]]) -> Design:
        numbers = {name: _parse_number(name, values(name)[-1]) for name in RANGES if values(name)}
        where = tuple(dict.fromkeys(filter(None, values("where"))))
        return cls(normalise_trims(values("trim")), "".join(values("set")[-1:]), where, **numbers)

    def query(self) -> dict[str, str | list[str]]:
        """Return the query parameters, with an empty value for a number at its default."""
        numbers = {
            name: "" if getattr(self, name) == getattr(Design(), name) else str(getattr(self, name)) for name in RANGES
        }
        return {"trim": list(self.trims), "set": self.saved_set, "where": list(self.where), **numbers}


def normalise_trims(trims: Iterable[str]) -> tuple[str, ...]:
    """Spell each trim in its standard way, and drop repeats."""
    return tuple(dict.fromkeys(str(parse_trim(trim)) for trim in trims if trim.strip()))


def name_trim(spelling: str) -> str:
    trim = parse_trim(spelling)
    if isinstance(trim, Combination):
        return " + ".join(dict.fromkeys(one.TITLE for one in trim.trims))
    chosen = [
        f"{field.name} {shorten(str(value), 20)}"
        for field in structs.fields(trim)
        if (value := getattr(trim, field.name)) != field.default
    ]
    return f"{trim.TITLE} ({', '.join(chosen)})" if chosen else trim.TITLE


def _parse_number(name: str, text: str) -> int:
    least, most = RANGES[name]
    if not (text.isdecimal() and len(text) <= len(str(most)) and least <= int(text) <= most):
        raise Refusal(
            f"In the link, {name} must be a whole number from {least:,} to {most:,}, not {quote_text(text, 20)}."
        )
    return int(text)
