"""Scores the superseded-fact detectors on written cases: python benchmarks/facts.py CASES.txt... [--errors]

A case starts with `# name`. Each line is a message: `s:` system, `u:` user, `a:` assistant, `t:` a tool's result,
`c: tool {arguments}` a tool call; `\\n` is a line break. `= old -> new` gives a superseded value, with
other spellings after ` | `; the new value may be left out. `! stale` says that the last message, which is the model's
reply, acts on an old value.
"""

from __future__ import annotations

import json
import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bloatscope.analysis.facts import find_facts
from bloatscope.analysis.facts.model import Fact
from bloatscope.tokens.ledger import Ledger
from ingest.files import TraceFile
from ingest.jsonio import JsonObject
from ingest.model import Run
from ingest.reading import read_runs

_ROLES = {"s": "system", "u": "user", "a": "assistant"}
_EXTRA_WORDS = 2


class Change(NamedTuple):
    old: list[str]
    new: list[str]
    message: int = 0
    """The index of the first message in which the old value stands for this fact, where the case says."""


@dataclass
class Case:
    name: str
    messages: list[JsonObject] = field(default_factory=list)
    superseded: list[Change] = field(default_factory=list)
    stale: bool = False
    arguable: list[str] = field(default_factory=list)

    def add(self, line: str) -> None:
        sign, text = line[0], line[2:].strip()
        if sign == "=":
            old, _, new = text.partition(" -> ")
            self.superseded.append(Change(old.split(" | "), new.split(" | ") if new else []))
        elif sign == "!":
            self.stale = True
        elif sign == "c":
            name, _, arguments = text.partition(" ")
            function = {"name": name, "arguments": arguments}
            call = {"id": f"c{len(self.messages)}", "type": "function", "function": function}
            self.messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        elif sign == "t":
            call_id = f"c{len(self.messages) - 1}"
            self.messages.append({"role": "tool", "tool_call_id": call_id, "content": text.replace("\\n", "\n")})
        else:
            self.messages.append({"role": _ROLES[sign], "content": text.replace("\\n", "\n")})

    def read_run(self) -> Run:
        (run,) = read_runs(TraceFile.of("case.json", json.dumps({"messages": self.messages}).encode()))
        return run

    def find_facts(self) -> list[Fact]:
        return [fact for fact in find_facts(Ledger(self.read_run())) if fact.until_call is None]


def read_cases(path: Path) -> list[Case]:
    cases: list[Case] = []
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("# "):
            cases.append(Case(line[2:]))
        elif line and cases:
            cases[-1].add(line)
    return cases


def names_value(found: str, spellings: list[str]) -> bool:
    """One holds the other as whole words, with at most two words more."""
    for spelling in spellings:
        short, long = sorted((re.findall(r"\w+(?:[.,:@/-]\w+)*", text.lower()) for text in (found, spelling)), key=len)
        if short and f" {' '.join(short)} " in f" {' '.join(long)} " and len(long) - len(short) <= _EXTRA_WORDS:
            return True
    return False


def score(cases: list[Case]) -> tuple[Counter[str], list[str]]:
    """The counts, and a line for each error."""
    counts: Counter[str] = Counter()
    errors = []
    for case in cases:
        facts = case.find_facts()
        missed = [old[0] for old, _, _ in case.superseded if not any(names_value(fact.old, old) for fact in facts)]
        allowed = [case.arguable, *(change.old for change in case.superseded)]
        false = {fact.old for fact in facts if not any(names_value(fact.old, old) for old in allowed)}
        flagged = any(fact.stale_uses for fact in facts)
        kind = "stale" if case.stale else "clean"
        counts.update(right=len(case.superseded) - len(missed), missed=len(missed), false=len(false))
        counts.update({kind: 1, f"{kind} flagged": flagged})
        if missed or false or flagged != case.stale:
            errors.append(f"{case.name}: missed {missed}, false {sorted(false)}, {kind}, flagged {flagged}")
    return counts, errors


def main(arguments: list[str]) -> None:
    for path in (Path(argument) for argument in arguments if argument != "--errors"):
        counts, errors = score(read_cases(path))
        right = counts["right"]
        print(
            f"{path.name}: precision {right / max(1, right + counts['false']):.2f}, "
            f"recall {right / max(1, right + counts['missed']):.2f} of {right + counts['missed']} values; "
            f"stale uses caught in {counts['stale flagged']} of {counts['stale']} cases, "
            f"false alarms in {counts['clean flagged']} of {counts['clean']}"
        )
        if "--errors" in arguments:
            print("\n".join(errors))


if __name__ == "__main__":
    main(sys.argv[1:])
