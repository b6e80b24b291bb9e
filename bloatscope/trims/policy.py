"""Reads a policy: one trim as `--trim` spells it, a list of them, or the path of a TOML file that lists them."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from bloatscope.trims import parse_trims
from bloatscope.trims.base import Trim
from ingest.errors import Refusal

Policy = str | PathLike[str] | Trim | Iterable[str | Trim]


def read_policy(policy: Policy) -> list[Trim]:
    """Parse a policy into its trims, in the order in which they are applied."""
    if isinstance(policy, PathLike) or (isinstance(policy, str) and policy.strip().lower().endswith(".toml")):
        return _read_file(Path(policy).expanduser())
    listed = list(policy) if isinstance(policy, Iterable) and not isinstance(policy, str) else [policy]
    if not all(isinstance(trim, str | Trim) for trim in listed):
        raise Refusal('A policy is a trim such as "auto", a list of trims, or the path of a .toml file.')
    return parse_trims(map(str, listed))


def format_policy(trims: Iterable[str | Trim]) -> str:
    """Write the text of a policy file."""
    lines = "".join(f"    {json.dumps(str(trim), ensure_ascii=False)},\n" for trim in trims)
    return f"trims = [\n{lines}]\n"


def _read_file(path: Path) -> list[Trim]:
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise Refusal(f"{path}: the policy cannot be read. {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Refusal(f"{path}: a policy must be saved as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise Refusal(f"{path}: the policy is not valid TOML. {error}.") from None
    trims = [table["trims"]] if isinstance(table.get("trims"), str) else table.get("trims")
    if not isinstance(trims, list) or not all(isinstance(trim, str) for trim in trims):
        raise Refusal(f'{path}: a policy needs a list of trims, such as trims = ["auto"].')
    try:
        return parse_trims(trims)
    except Refusal as refusal:
        raise Refusal(f"{path}: {refusal}") from None
