"""The ways to shorten a request, and how they are spelled: `NAME` or `NAME:K=V,K=V`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import get_close_matches

import msgspec

from bloatscope.trims.base import Trim
from bloatscope.trims.dedupe import Dedupe
from bloatscope.trims.drop_superseded import DropSuperseded
from bloatscope.trims.drop_unused_tools import DropUnusedTools
from bloatscope.trims.isolate import Isolate
from bloatscope.trims.manifest import Manifest
from bloatscope.trims.mask_results import MaskResults
from bloatscope.trims.project_fields import ProjectFields
from bloatscope.trims.restore_instructions import RestoreInstructions
from bloatscope.trims.sliding_window import SlidingWindow
from bloatscope.trims.summarize import Summarize
from bloatscope.trims.tool_budget import ToolBudget
from bloatscope.trims.tool_search import ToolSearch
from bloatscope.trims.top_passages import TopPassages
from bloatscope.trims.working_state import WorkingState
from ingest.errors import Refusal

# In the order in which they are applied: what needs the recorded text comes before what rewrites it.
_ALL: list[type[Trim]] = [
    RestoreInstructions,
    DropSuperseded,
    Dedupe,
    ProjectFields,
    Manifest,
    TopPassages,
    DropUnusedTools,
    ToolSearch,
    Isolate,
    WorkingState,
    Summarize,
    SlidingWindow,
    MaskResults,
    ToolBudget,
]
# A comma inside a list of fields starts no new setting.
_BETWEEN_SETTINGS = re.compile(r",(?=[^,]*=)")
TRIMS = {trim.NAME: trim for trim in _ALL}


def parse_trim(spelling: str) -> Trim:
    name, _, listed = spelling.partition(":")
    name = name.strip().lower().replace("_", "-")
    if name not in TRIMS:
        close = get_close_matches(name, TRIMS, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The trims are: {', '.join(TRIMS)}."
        raise Refusal(f"There is no trim called {name!r}. {hint}")
    known, settings = TRIMS[name].__struct_fields__, {}
    for setting in filter(str.strip, _BETWEEN_SETTINGS.split(listed.strip(", "))):
        key, equals, value = setting.partition("=")
        if not equals or key.strip().lower() not in known:
            takes = f"It takes {', '.join(f'{field}=…' for field in known)}." if known else "It has no settings."
            raise Refusal(f"{name} does not understand {setting.strip()!r}. {takes}")
        settings[key.strip().lower()] = value.strip()
    try:
        return msgspec.convert(settings, TRIMS[name], strict=False)
    except msgspec.ValidationError as error:
        cause, _, field = str(error).partition(" - at `$.")
        key = field.rstrip("`")
        wanted = cause.replace("`", "").partition(", got")[0]
        raise Refusal(f"{name} cannot take {key}={settings.get(key, '')}. {wanted}.") from None


def parse_trims(spellings: Iterable[str]) -> list[Trim]:
    """In the order of application. Of two spellings of one trim, the later holds."""
    chosen = {trim.NAME: trim for trim in map(parse_trim, spellings)}
    return [chosen[name] for name in TRIMS if name in chosen]
