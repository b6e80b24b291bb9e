import base64
import json
import random
import textwrap

import pytest

from bloatscope.analysis.evidence.encoded import find_encoded
from bloatscope.analysis.evidence.repeats import find_repeats
from bloatscope.text.terms import extract_terms
from tests.support.findings import diagnosed, logged, marked, of_kind, prose
from tests.support.runs import analysed, assistant, system, tool_turn, user

DRAW = random.Random(1)
NOISE = DRAW.randbytes(3000)
PNG = b"\x89PNG\r\n\x1a\n" + NOISE
WRAPPED = base64.encodebytes(b"%PDF-1.7" + NOISE).decode()
ENCODED = {
    "data URL": ("data:image/webp;base64," + base64.b64encode(NOISE).decode(), "base64 image/webp"),
    "bare": (base64.b64encode(PNG).decode(), "base64 PNG image"),
    "URL-safe": (base64.urlsafe_b64encode(NOISE).decode(), "base64 data"),
    "escaped slashes": (base64.b64encode(PNG).decode().replace("/", "\\/"), "base64 PNG image"),
    "wrapped": (WRAPPED, "base64 PDF file"),
    "wrapped in JSON": (json.dumps(WRAPPED), "base64 PDF file"),
    "hex": (NOISE.hex(), "hex data"),
    "spaced hex": (NOISE.hex(" "), "hex data"),
    "Python bytes": (repr(PNG), "escaped bytes"),
    "a buffer": (json.dumps(list(PNG)), "PNG image as a list of bytes"),
    "an embedding": (json.dumps([DRAW.gauss(0, 0.03) for _ in range(512)], indent=1), "embedding numbers"),
}
READABLE = {
    "prose": prose(1, 900),
    "hashes": "\n".join(textwrap.wrap(NOISE.hex(), 64)),
    "a token": prose(1, 200) + " eyJ" + base64.urlsafe_b64encode(NOISE[:400]).decode(),
    "a gene": "".join(DRAW.choices("ACGT", k=3000)),
    "a rule": "-" * 3000,
    "readings": json.dumps([DRAW.randrange(100) for _ in range(900)]),
    "prices": json.dumps([round(DRAW.uniform(1, 90), 2) for _ in range(900)]),
    "paths": "\n".join(f"/srv/app/{prose(n, 1)}/{'x' * n}" for n in range(90)),
    "Chinese": "天气很好" * 900,
}


@pytest.mark.parametrize(("data", "label"), ENCODED.values(), ids=ENCODED)
def test_encoded_data_is_found_among_prose(data, label):
    text = f"{prose(2, 300)}\nfile: {data}\n{prose(3, 300)}"
    spans = find_encoded(text)
    assert {span.label for span in spans} == {label}
    assert 0.95 * len(data) < sum(span.end - span.start for span in spans) <= len(data) + 10


@pytest.mark.parametrize("text", READABLE.values(), ids=READABLE)
def test_what_can_be_read_is_not_encoded(text):
    assert not find_encoded(text)


def test_an_image_is_waste_as_text_and_not_as_an_attachment():
    url = "data:image/png;base64," + base64.b64encode(PNG).decode()
    analysis = analysed([user("Look."), *tool_turn("look", {}, {"shot": url, "title": "Home"}), assistant("Home.")])
    (finding,) = analysis.findings
    assert (finding.kind, marked(analysis, finding.evidence[0])) == ("encoded-data", url)
    assert finding.tokens > 0.9 * analysis.ledger.count(2).input
    assert not analysed([user([{"type": "image_url", "image_url": {"url": url}}]), assistant("Home.")]).findings


def thinking(model, *, new_turns, words=400, inline=False):
    messages = [user("Begin.")]
    for step in range(8):
        turn = (
            [assistant("Next?"), user(f"Step {step}.")]
            if new_turns
            else tool_turn("look", {"n": step}, "ok", f"c{step}")
        )
        thought = prose(step, words)
        turn[0] |= {"content": f"<think>{thought}</think>Next?"} if inline else {"reasoning_content": thought}
        messages += turn
    return of_kind(analysed([*messages, assistant("Done.")], model=model), "carried-reasoning")


@pytest.mark.parametrize(
    ("model", "keeps"),
    [
        ("claude-opus-4-5-20251101", True),
        ("claude-sonnet-4-6", True),
        ("gpt-5.6", True),
        ("kimi-k2-thinking", True),
        ("claude-sonnet-4-20250514", False),
        ("claude-sonnet-4-5-20250929", False),
        ("gpt-5.2", False),
        ("deepseek-reasoner", False),
    ],
)
def test_reasoning_is_carried_only_where_it_is_billed(model, keeps):
    assert bool(thinking(model, new_turns=True)) is keeps
    (in_one_turn,) = thinking(model, new_turns=False)
    assert "turn under way" in in_one_turn.detail


def test_reasoning_in_tags_counts_and_short_reasoning_does_not():
    assert thinking("minimax-m2", new_turns=True, inline=True)
    assert not thinking("claude-opus-4-6", new_turns=True, words=20)


TALK = [turn(f"{prose((turn.__name__, n).__repr__(), 6)}.") for n in range(8) for turn in (user, assistant)]
RULE = "Never run a tool that changes a record."


def pasted(write):
    def sent(history, _):
        return [
            user(f"{write(history[:at])}\n{m['content']}") if m["role"] == "user" else m for at, m in enumerate(history)
        ]

    return sent


GROWING = {
    "each turn twice": lambda history, _: [turn for turn in history for _ in range(2)],
    "the history twice": lambda history, _: history[:-1] + history,
    "a sentence": lambda history, n: [system("Be kind. " + f"{RULE} " * n), *history],
    "with a clock": lambda history, n: [system("".join(f"It is 9:0{m}. {RULE}\n" for m in range(n))), *history],
    "a message": lambda history, n: [*[system(RULE)] * n, *history],
    "a note": lambda history, _: [
        user(f"{m['content']} {RULE} Do that.") if m["role"] == "user" else m for m in history
    ],
    "pasted lines": pasted(lambda turns: "\n".join(f"{turn['role'].title()}: {turn['content']}" for turn in turns)),
    "pasted JSON": pasted(json.dumps),
    "pasted Python": pasted(repr),
    "pasted into the prompt": lambda history, _: [system("So far:\n" + json.dumps(history[:-1])), *history],
}


@pytest.mark.parametrize("sent", GROWING.values(), ids=GROWING)
def test_small_copies_add_up(sent):
    analysis = diagnosed(logged(TALK, sent), duplicate_tokens=40)
    assert sum(finding.tokens for finding in of_kind(analysis, "duplicate-content")) > 100
    blocks = analysis.run.input(analysis.run.calls[-1])
    texts = [block.text for block in blocks]
    for copy in sorted((repeat.copy for repeat in find_repeats(blocks)), key=lambda mark: -mark.start):
        texts[copy.position] = texts[copy.position][: copy.start] + texts[copy.position][copy.end :] * bool(copy.end)
    left = " ".join(texts)
    assert len(left) < sum(len(block.text) for block in blocks)
    assert all(turn["content"] in left for turn in TALK[:-1])


def test_people_and_examples_repeat_themselves():
    examples = "".join(f"Sort the message that follows by its topic.\n{prose(n, 5)}\n" for n in range(9))
    talk = [system(examples)]
    for step in range(12):
        talk += [user("Yes, please go ahead and do that one as well."), assistant(f"Done with {prose(step, 3)}. More?")]
    assert not of_kind(analysed(talk), "duplicate-content")


def test_an_id_is_not_a_term_of_a_longer_one():
    assert extract_terms("A-1001").isdisjoint(extract_terms("scan-A-1001-7"))
    assert extract_terms("A-1001") <= extract_terms("order A-1001, of 2026-05-15")
    assert extract_terms("15 May 2026") <= extract_terms("2026-05-15 May")
