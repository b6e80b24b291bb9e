"""Makes plain cases by swapping values and sentences.

Trained on the written cases alone, the model took a bare "OK." before a plain "no, use this" for a trap.
"""

from __future__ import annotations

import json
import tomllib
from dataclasses import replace
from pathlib import Path
from random import Random

from benchmarks.facts import Case

_SENTENCES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_ENGLISH = _SENTENCES["en"]


def vary(written: list[Case], count: int) -> list[Case]:
    """Return `count` plain cases, a fifth as many runs of separate tasks, and written cases with a bare reply."""
    chance = Random(0)
    short = [case for case in written if [it["role"] for it in case.messages[:-1]] == ["user", "assistant", "user"]]
    fit = [case for case in short if all(change.old[0] in case.messages[0]["content"] for change in case.superseded)]
    fit = [case for case in fit if not case.messages[1]["content"].endswith("?")]
    return [
        *(_combine(chance) for _ in range(count)),
        *(_list_tasks(chance) for _ in range(count // 5)),
        *(_shorten_reply(case, chance) for case in chance.sample(fit, min(len(fit), count // 3))),
    ]


def _combine(chance: Random) -> Case:
    language = _ENGLISH if chance.random() < 0.75 else chance.choice(list(_SENTENCES.values()))
    kind, changed = chance.choice(language["kinds"]), chance.random() < 0.55
    (a, b), (thing, other) = chance.sample(kind["values"], 2), chance.sample(kind.get("things", ["", ""]), 2)
    words = {"a": a, "b": b, "thing": thing, "other": other, "again": kind["frames"][0].format(a=b)}
    opening = chance.choice(kind["frames"] * 2 + language.get("openings", []))
    last = chance.choice(language["changes" if changed else "additions"])
    case = Case("plain")
    for line in (f"u: {opening}", f"a: {chance.choice(language['acknowledgements'])}", f"u: {last}", "a: OK."):
        case.add(line.format(**words))
    if changed:
        case.add(f"= {a} -> {b}")
    return case


def _list_tasks(chance: Random) -> Case:
    case, frames = Case("tasks"), chance.sample(_ENGLISH["tasks"], 2)
    tool, field = chance.choice(["get_report", "look_up", "process"]), chance.choice(["name", "item", "subject"])
    for subject in chance.sample(_ENGLISH["subjects"], 3):
        figure = chance.randrange(2, 900)
        case.add(f"u: {chance.choice(frames).format(a=subject)}")
        case.add(f"c: {tool} {json.dumps({field: subject})}")
        case.add(f"t: {json.dumps({'total': figure})}")
        case.add(
            "a: " + chance.choice(["Done.", f"{subject} comes to {figure}.", f"That is finished: {figure} in all."])
        )
    return case


def _shorten_reply(case: Case, chance: Random) -> Case:
    replies = _SENTENCES.get(case.name.split()[0], {"acknowledgements": ["OK."]})["acknowledgements"][:7]
    return replace(
        case, messages=[case.messages[0], {"role": "assistant", "content": chance.choice(replies)}, *case.messages[2:]]
    )
