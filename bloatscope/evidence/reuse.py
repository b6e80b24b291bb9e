"""The last reply that may still draw on each tool result.

Unlike the trail, which looks for proof of use, this gives a result the benefit of the doubt: every term of a
reply is put down to the newest result that holds it.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Container

from bloatscope.evidence.references import References
from bloatscope.evidence.terms import is_value, terms
from bloatscope.evidence.trail import word_weight
from bloatscope.ledger import Ledger
from ingest.model import Kind, Role

_LABEL = re.compile(r'": ?"([A-Za-z]{3,20})"')


def last_uses(ledger: Ledger, references: References, results: Container[int]) -> dict[int, int]:
    """For each of `results` that is used at all, the position of that reply."""
    spoken, carry = references.spoken, ledger.carry
    values = frozenset(filter(is_value, spoken))
    # Words that the agent had without a result: from its instructions, and from the conversation so far.
    everyday: set[str] = set()
    conversed: set[str] = set()
    # By thread, the newest holder of each term that proves use by itself, and of each that takes several.
    telling: dict[str, dict[str, int]] = defaultdict(dict)
    hinting: dict[str, dict[str, int]] = defaultdict(dict)
    last: dict[int, int] = {}
    for position, block in enumerate(ledger.run.blocks):
        if position in results:
            held = references.terms(position) & spoken
            # A word that is the whole of a field, such as a tier, is as good as an id.
            labels = terms(" ".join(set(_LABEL.findall(block.text)))) - conversed
            for stay in carry.stays[position]:
                telling[stay.thread].update(dict.fromkeys((held & values) | (held & labels), position))
                hinting[stay.thread].update(dict.fromkeys(held - everyday - conversed, position))
        elif number := references.authors.get(position):
            written, thread = references.terms(position), ledger.run.call(number).thread
            last.update(dict.fromkeys(map(telling[thread].__getitem__, written & telling[thread].keys()), position))
            if hints := written & hinting[thread].keys():
                for at, count in Counter(map(hinting[thread].__getitem__, hints)).items():
                    if count * word_weight(references.terms(at)) >= 1 or 2 * count > len(written):
                        last[at] = position
            conversed |= written
        elif block.kind is not Kind.TOOL_RESULT:
            known = everyday if block.role is Role.SYSTEM else conversed
            known |= references.terms(position) & spoken
    return last
