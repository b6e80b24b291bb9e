"""Makes plain cases by swapping values and sentences.

Trained on the written cases alone, the model took a bare "OK." before a plain "no, use this" for a trap.
"""

from __future__ import annotations

import json
import string
import tomllib
from dataclasses import replace
from pathlib import Path
from random import Random

from benchmarks.facts import Case

_SENTENCES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_ENGLISH, _SEVERAL = _SENTENCES["en"], _SENTENCES.pop("several")


def vary(written: list[Case], count: int) -> list[Case]:
    """Return `count` plain cases, as many about several things, as many with an answer, and fewer of the rest."""
    chance = Random(0)
    short = [case for case in written if [it["role"] for it in case.messages[:-1]] == ["user", "assistant", "user"]]
    fit = [case for case in short if all(change.old[0] in case.messages[0]["content"] for change in case.superseded)]
    fit = [case for case in fit if not case.messages[1]["content"].endswith("?")]
    return [
        *(_combine(chance) for _ in range(count)),
        *(_change_one_of_several(chance) for _ in range(count)),
        *(_answer_request(chance) for _ in range(count)),
        *(_give_references(chance) for _ in range(count // 3)),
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


def _change_one_of_several(chance: Random) -> Case:
    kind, count, case = chance.choice(_SEVERAL["kinds"]), chance.choice([1, 2, 2, 2, 3]), Case("several")
    *things, another = chance.sample(kind["things"], count + 1)
    *values, new = chance.sample(kind["values"], count + 1)
    frame = chance.choice(_SEVERAL["statements"])

    def say(frame: str, part: slice) -> str:
        said = [frame.format(thing=thing, a=value) for thing, value in zip(things[part], values[part], strict=True)]
        text = chance.choice([", ", " and ", "; "]).join(said)
        return f"{text[0].upper()}{text[1:]}."

    cut = chance.choice([1, count])
    for part in [slice(cut), slice(cut, None)][: 1 + (cut < count)]:
        case.add(f"u: {say(frame, part)}")
        echo = say(chance.choice(_SEVERAL["statements"][:3]), part)
        case.add(f"a: {chance.choice([*_ENGLISH['acknowledgements'][:7], echo, echo, f'Noted. {echo}'])}")
    at = chance.randrange(count) if chance.random() < 0.6 else None
    last = chance.choice(_SEVERAL["additions" if at is None else "changes"])
    case.add(f"u: {last.format(thing=another if at is None else things[at], a=new)}")
    case.add("a: OK.")
    if at is not None:
        case.add(f"= {values[at]} -> {new}")
    return case


def _answer_request(chance: Random) -> Case:
    kind, agreed, case = chance.choice(_ENGLISH["kinds"]), chance.random() < 0.6, Case("request")
    words = dict(zip("ab", chance.sample(kind["values"], 2), strict=True), thing=chance.choice(kind["things"]))
    answers = _ENGLISH["consents" if agreed else "refusals"]
    turns = kind["frames"] + _ENGLISH["openings"], _ENGLISH["acknowledgements"], _ENGLISH["requests"], answers
    for sign, frames in zip("uauaua", (*turns, ["Right.", "Fine.", "OK, thanks."], ["Bye."]), strict=True):
        case.add(f"{sign}: {chance.choice(frames).format(**words)}")
    if agreed:
        case.add("= {a} -> {b}".format(**words))
    return case


def _give_references(chance: Random) -> Case:
    """Give one id and then another, which is the next one asked for or the first one put right."""

    def fill(shape: str) -> str:
        letters = {
            "9": string.digits,
            "A": string.ascii_uppercase + "2468",
            "n": ["ana", "lee", "omar", "novak", "ito"],
        }
        return "".join(chance.choice(letters.get(sign, sign)) for sign in shape)

    shapes = chance.sample(["AAAAAA", "n_n_9999", "#A9999999", "AA-99999", "9999999", "n999", "AAA-999-AA"], 2)
    (thing, other), mended, case = chance.sample(_SEVERAL["references"], 2), chance.random() < 0.3, Case("references")
    old, new = fill(shapes[0]), fill(shapes[not mended])
    case.add("u: " + chance.choice(_SEVERAL["answers"][:2] + _SEVERAL["statements"]).format(thing=thing, a=old))
    case.add("a: " + chance.choice(["I can't find it."] if mended else _SEVERAL["questions"]).format(thing=other))
    case.add(
        "u: " + chance.choice(_SEVERAL["mends" if mended else "answers"]).format(thing=(other, thing)[mended], a=new)
    )
    case.add("a: OK.")
    if mended:
        case.add(f"= {old} -> {new}")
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
