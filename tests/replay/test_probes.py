"""Finding a cause, and stressing the context, on a scripted model whose reply depends on its input."""

import itertools
import random
import re

import pytest

from bloatscope.providers.answers import Answer
from bloatscope.replay import stress
from bloatscope.replay.cause import find_cause
from bloatscope.replay.judges import Judge
from tests.replay.scenes import OLD_ADDRESS, incident, last_call, make_runner, planned, ships_to_the_first_address
from tests.support.model_server import Ends, Raw, model_server
from tests.support.runs import assistant, system, tool_turn, user


def search(script, budget=60, context=None, judge="avoids:wrong"):
    turns = [turn for n in range(40) for turn in tool_turn("get_note", {"n": n}, f"note-{n}.", f"c{n}")]
    context = context or last_call(
        [system("Be brief."), user("Read the notes."), *turns, user("So?")], assistant("wrong")
    )
    with model_server(script) as server:
        find_cause(runner := make_runner(context, server, judge=judge, workers=1), budget)
    assert len(server.requests) <= budget
    removed = " ".join(context.run.blocks[position].text for position in runner.trial.recipe.without)
    return removed, runner.trial, len(server.requests)


@pytest.mark.parametrize("planted", [["note-3."], ["note-37."], ["note-8.", "note-29."]])
def test_a_planted_cause_is_found_though_nothing_points_to_it(planted):
    removed, trial, _ = search(lambda seen: "wrong" if any(note in seen.text for note in planted) else "right")
    assert re.findall(r"note-\d+\.", removed) == planted
    assert trial.conclusion.startswith("The cause is")
    assert [answer.text for answer in trial.answers["trimmed"]] == ["right"] * 5


def test_a_cause_that_needs_two_blocks_is_ended_by_removing_one():
    removed, _, _ = search(lambda seen: "wrong" if "note-5." in seen.text and "note-20." in seen.text else "right")
    assert re.findall(r"note-\d+\.", removed) in (["note-5."], ["note-20."])


def test_suspects_come_first():
    removed, _, calls = search(ships_to_the_first_address, context=incident("old-address"), judge="no-stale-value")
    assert removed == f"My delivery address is {OLD_ADDRESS}."
    assert calls <= 18


def test_a_lucky_probe_is_not_confirmed():
    chance = random.Random(1)
    _, trial, _ = search(lambda seen: chance.choice(["wrong", "right"]))
    assert not trial.conclusion.startswith("The cause is")


@pytest.mark.parametrize(
    ("script", "budget", "words"),
    [
        (lambda seen: "right", 60, "nothing to search for"),
        (lambda seen: "wrong", 80, "No removal stopped"),
        (lambda seen: Raw(500), 60, "ended before"),
        (lambda seen: "wrong" if "note-30." in seen.text else "right", 21, "a smaller set may do"),
    ],
)
def test_a_search_that_finds_little_says_so(script, budget, words):
    assert words in search(script, budget)[1].conclusion


def documents():
    texts = [f"<doc>Note {n} is about nothing much, at some length.</doc>\n" for n in range(8)]
    texts[1] = "<doc>The door code of the north depot is 48213, since May.</doc>\n"
    return last_call([user("".join(texts) + "What is the door code?")], assistant("It is 48213."))


def test_stress_shows_a_model_that_misses_the_middle_and_believes_the_first_figure():
    def script(seen):
        if "in other words" in seen.text:
            return "Which code opens the door?"
        notes = re.findall(r"Note \d|\d{5}", seen.text)
        place = next(index for index, note in enumerate(notes) if note.isdecimal())
        return "No idea." if 2 < place < 6 else notes[place]

    context = documents()
    evidence = stress.rank_evidence(planned(context))[0]
    outdated = stress.suggest_outdated(planned(context), evidence)
    assert "48213" in evidence.block.text and "48220" in outdated
    with model_server(script) as server:
        stress.stress_context(runner := make_runner(context, server), stress.Stress(evidence.position, outdated), 5)
    counts = stress.count_versions(runner.trial, Judge("contains:48213", context))
    assert {name: count.good for name, count in counts.items()} == {
        "As it is": 5,
        "Evidence at the start": 5,
        "Evidence in the middle": 0,
        "Evidence at the end": 5,
        "Outdated fact planted": 0,
        "Question reworded": 5,
    }
    assert sum("Which code opens" in seen.text for seen in server.requests) == 5
    assert "evidence in the middle, 0 of 5" in stress.conclude(runner.trial, Judge("contains:48213", context))


def test_the_suggested_outdated_fact_is_one_that_the_judge_can_catch():
    plan = planned(context := incident("old-address"), "drop-superseded")
    planted = stress.suggest_outdated(plan, stress.rank_evidence(plan)[0])
    assert not Judge("no-stale-value", context).passes(Answer(text=planted))


@pytest.mark.parametrize("mishap", [Raw(500), "", Ends("wro", "length")])
def test_one_failed_or_broken_reply_does_not_end_or_mislead_a_search(mishap):
    count = itertools.count()

    def script(seen):
        return mishap if next(count) in (4, 7) else "wrong" if "note-37." in seen.text else "right"

    removed, trial, _ = search(script)
    assert re.findall(r"note-\d+\.", removed) == ["note-37."] and trial.conclusion.startswith("The cause is")


def test_a_version_with_no_reply_is_not_read_as_no_change():
    context = documents()
    with model_server(lambda seen: Raw(400) if "Planted" in seen.text else "It is 48213.") as server:
        stress.stress_context(runner := make_runner(context, server), stress.Stress(None, "Planted.", "Code?"), 5)
    said = stress.conclude(runner.trial, Judge("contains:48213", context))
    assert "Not tested, for want of a reply to judge: outdated fact planted" in said and "No version" not in said
