"""Makes the model in data/facts: python -m scripts.fact_model.make DIALOGUES.jsonl.gz TYPED.jsonl.gz

It needs the `train` extra and the teacher, which is loaded from its hub by name, and takes about 35 minutes of one
core. data/facts/README.md says where the two files of public dialogues come from. One case in ten is left out, and
is what the progress lines report on.
"""

from __future__ import annotations

import random
import sys
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.facts import Case, read_cases
from bloatscope.analysis.facts.language.model import LanguageModel
from bloatscope.analysis.facts.language.vocabulary import Vocabulary
from bloatscope.paths import find_app_root
from scripts.fact_model import training
from scripts.fact_model.examples import Example, list_tagged, make_example, read_dialogues, splice
from scripts.fact_model.training import Judge
from scripts.fact_model.variations import vary
from scripts.fact_model.verifier import Sample, Verifier, choose_pairs, make_samples
from scripts.fact_model.vocabulary import make_vocabulary

FOLDER = find_app_root() / "data" / "facts"


def is_left_out(case: Case) -> bool:
    return zlib.crc32(case.name.encode()) % 10 == 0


def main(dialogues_file: Path, typed_file: Path) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    random.seed(0)
    files = sorted((find_app_root() / "benchmarks" / "fact_cases" / "train").glob("*.txt"))
    sets = (
        [case for file in files for case in read_cases(file)],
        read_dialogues(dialogues_file),
        read_dialogues(typed_file),
    )
    written, dialogues, typed = ([case for case in cases if not is_left_out(case)] for cases in sets)

    make_vocabulary(FOLDER, [message["content"] or "" for case in written + dialogues for message in case.messages])
    vocabulary = Vocabulary(FOLDER)
    tagged = [*written, *typed, *[case for case in dialogues if case.superseded][::8]]
    passages = [passage for case in tagged for passage in list_tagged(case, vocabulary)]
    training.export_tagger(training.train_tagger(passages, epochs=5), FOLDER)

    parse = LanguageModel(FOLDER).parse

    def prepare(cases: list[Case]) -> list[Example]:
        return [example for case in cases if (example := make_example(case, parse))]

    own, public, few = prepare(written), prepare(dialogues), prepare(typed)
    spliced = prepare([splice(case, random.choice(written), random.Random(case.name)) for case in written[::2]])
    left_out = prepare([case for case in sets[0] if is_left_out(case)])

    def mix(cases: list[Example], dialogue_count: int) -> list[Example]:
        return cases + few + random.sample(spliced, len(cases) // 4) + random.sample(public, dialogue_count)

    # The first round sees half of the written cases, so that its errors on the rest show the verifier real near misses.
    judge = training.train_judge([mix(own[::2], 2000) for _ in range(6)], partial(report_judge, left_out))
    verifier = Verifier()

    def sample(examples: list[Example]) -> list[Sample]:
        chances = zip(examples, training.find_chances(judge, examples), strict=True)
        return make_samples(verifier, vocabulary, [(it, at) for it, own in chances for at in choose_pairs(it, own)])

    hard, spoken, report = sample(own), sample(few + public[::4]), partial(report_verifier, sample(left_out))
    training.train_verifier(verifier, [hard[::3] + spoken[::3], hard[::3]], report)
    training.train_verifier(verifier, [hard + spoken[start::3] for start in range(3)], report)
    training.train_judge([mix(own, 1300) for _ in range(4)], partial(report_judge, left_out), judge)

    plain = prepare(vary(written, 1000))
    last = random.sample(sample(plain), 1400) + random.sample(hard, 900) + random.sample(spoken, 400)
    training.train_verifier(verifier, [last], report, rate=7e-5)
    last_cases = plain + few + random.sample(own, 1500) + random.sample(public, 700)
    training.train_judge([last_cases], partial(report_judge, left_out), judge, rate=1.2e-3)
    training.export_verifier(verifier, FOLDER)
    training.export_judge(judge, FOLDER)


def report_judge(examples: list[Example], judge: Judge) -> str:
    chosen = np.concatenate(
        [it.changes[own > 0.5] for it, own in zip(examples, training.find_chances(judge, examples), strict=True)]
    )
    return f"left out: {np.sum(chosen >= 0)} of {len(chosen)} chosen pairs are right"


def report_verifier(samples: list[Sample], verifier: Verifier) -> str:
    right = sum((verifier.score([sample]).item() > 0) == sample.changed for sample in samples)
    return f"left out: {right} of {len(samples)} pairs are judged rightly"


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
