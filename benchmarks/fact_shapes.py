"""Times the search for facts on two shapes that could grow faster than their size: python benchmarks/fact_shapes.py"""

from __future__ import annotations

import json
import time

from benchmarks.facts import Case
from bloatscope.analysis.facts import find_facts
from bloatscope.tokens.ledger import Ledger


def poll_record(count: int) -> Case:
    case = Case("polled")
    case.add("u: Watch job J-17.")
    for step in range(count):
        case.add('c: get_job {"job_id": "J-17"}')
        case.add("t: " + json.dumps({"job_id": "J-17", "rows": 1000 + 7 * step, "state": ("busy", "idle")[step % 2]}))
        case.add(f"a: Job J-17 is at {1000 + 7 * step} rows.")
    return case


def correct_value(count: int) -> Case:
    case = Case("corrected")
    for step in range(count):
        case.add(f"u: Sorry, change the budget to ${1000 + 7 * step}.")
        case.add(f"a: The budget is now ${1000 + 7 * step}.")
    return case


def main() -> None:
    find_facts(Ledger(correct_value(3).read_run()))
    for make, small in ((poll_record, 200), (correct_value, 100)):
        seconds = []
        for count in (small, 10 * small):
            ledger = Ledger(make(count).read_run())
            start = time.process_time()
            facts = find_facts(ledger)
            seconds.append(time.process_time() - start)
            print(f"{make.__name__} {count:,} times: {len(facts):,} facts in {seconds[-1]:.2f} CPU seconds")
        print(f"  ten times the size takes {seconds[1] / seconds[0]:.1f} times as long")


if __name__ == "__main__":
    main()
