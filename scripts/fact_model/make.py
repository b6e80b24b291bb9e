"""Makes the model in data/facts: python -m scripts.fact_model.make DIALOGUES.jsonl.gz TYPED.jsonl.gz

It needs the `train` extra and two pretrained models, which are loaded from their hub by name, and takes some 80 minutes
of one core. data/facts/README.md says where the two files of public dialogues come from.
"""

from __future__ import annotations

import random
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.facts import Case, read_cases
from bloatscope.analysis.facts.language.leads import Lead, find_leads
from bloatscope.analysis.facts.language.model import LanguageModel
from bloatscope.paths import find_app_root
from scripts.fact_model import training
from scripts.fact_model.examples import (
    Example,
    Sample,
    add_policy,
    list_rules,
    make_example,
    make_sample,
    read_dialogues,
    splice,
)
from scripts.fact_model.variations import vary
from scripts.fact_model.vocabulary import make_vocabulary

FOLDER = find_app_root() / "data" / "facts"
CASES = find_app_root() / "benchmarks" / "fact_cases" / "train"
_SCOUT_EPOCHS, _READER_EPOCHS = 4, 6


def main(dialogues_file: Path, typed_file: Path) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    random.seed(0)
    sets = [case for file in sorted(CASES.glob("*.txt")) for case in read_cases(file)], read_dialogues(dialogues_file)
    written, dialogues, typed = (leave_out(cases) for cases in (*sets, read_dialogues(typed_file)))
    make_vocabulary(FOLDER, [message["content"] or "" for case in written + dialogues for message in case.messages])
    model, rules = LanguageModel(FOLDER), list_rules(written)
    long = [case for case in written if len(case.messages) > 6]

    def draw_examples(share: float, dialogue_count: int) -> list[Example]:
        cases = [case for case in written + typed if random.random() < share]
        spliced = [splice(case, random.choice(written), random.Random(case.name)) for case in cases[::20]]
        plain = random.sample(vary(written, 1200), len(cases) // 8)
        ruled = [
            add_policy(case, rules, random.Random(random.random()))
            for case in random.sample(long, len(cases) // 10) + plain[::5]
        ]
        cases += spliced + plain + ruled + random.sample(dialogues, dialogue_count)
        examples = (make_example(case, model.cut) for case in cases)
        return [example for example in examples if len(example.conversation.passages) > 1]

    def draw_samples() -> list[Sample]:
        return [sample for example in draw_examples(0.45, 1100) for sample in choose_samples(example, model)]

    scout = training.train_scout(lambda: draw_examples(1, 2000), _SCOUT_EPOCHS, model.vocabulary)
    training.export_scout(scout, FOLDER)
    training.export_reader(training.train_reader(draw_samples, _READER_EPOCHS, model.vocabulary), FOLDER)


def leave_out(cases: list[Case]) -> list[Case]:
    """Drop one case in ten. The thresholds in the product are chosen on those."""
    return [case for case in cases if zlib.crc32(case.name.encode()) % 10]


def choose_samples(example: Example, model: LanguageModel) -> Iterator[Sample]:
    """Yield the excerpts worth learning from: those of the changes, and the false leads that the scout likes most."""
    conversation, passages = example.conversation, example.conversation.passages
    leads = {lead.new: lead for lead in find_leads(passages, model.sum_up(passages), -9)}
    repeats = {place.passage for change in example.changes for place in change.news}
    wanted = []
    for change in example.changes:
        new, own = change.news[0].passage, [place.passage for place in change.olds]
        olds = leads[new].olds if new in leads else []
        wanted.append(Lead(new, [next((at for at in olds if at in own), own[0]), *olds], 0))
    false = sorted((lead for lead in leads.values() if lead.new not in repeats), key=lambda lead: -lead.score)
    wanted += false[: 0 if wanted else 1] + [lead for lead in false[:4] if random.random() < 1.6 * 2**lead.score]
    read: list[tuple[int, ...]] = []
    # A later excerpt often holds an earlier one whole.
    for lead in sorted(wanted, key=lambda lead: -lead.new):
        answer = conversation.find_answer(lead.new)
        # A false lead that looks like a change is often a request that the answer refuses.
        last = answer if answer is not None and (lead.score > 0 or random.random() < 0.4) else lead.new
        covered = any(lead.new in chosen and lead.olds[0] in chosen for chosen in read)
        if not covered or (lead.new in repeats and random.random() < 0.3):
            read.append(conversation.choose_passages(lead, passages[last].call))
    yield from (make_sample(example, chosen) for chosen in dict.fromkeys(read))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
