import json

import pytest

from benchmarks import fit_tokens
from bloatscope.tokens.text import count_text
from tests.support.runs import user

FAMILY = "openai/gpt-4/chat"


def samples_of(tmp_path, cost_of_a_message):
    """Calls to a provider that frames each project's messages at the given cost."""
    lines = []
    for project, cost in cost_of_a_message.items():
        for length in range(4, 24):
            texts = ["word " * (length % 5 + 1)] * length
            call = {"request": {"messages": list(map(user, texts))}, "model": "gpt-4o", "api": "openai-chat"}
            tokens = 3 + sum(count_text(text) + cost for text in texts)
            lines.append(json.dumps(call | {"input_tokens": tokens, "run_id": f"{project}:{length}"}))
    (path := tmp_path / "calls.jsonl").write_text("\n".join(lines))
    return fit_tokens.gather([path], [])


def test_a_refit_finds_a_changed_framing_despite_a_few_wrong_counts(tmp_path):
    samples = samples_of(tmp_path, {"one": 7, "two": 7, "three": 7, "edited": 40})
    assert fit_tokens.fit(samples)[FAMILY]["message"] == pytest.approx(7, abs=0.1)


def test_a_held_out_project_has_no_say_in_its_own_constants(tmp_path):
    samples = samples_of(tmp_path, {"one": 4, "two": 9})
    assert min(map(abs, fit_tokens.held_out(samples, lambda sample: sample.project))) > 1
