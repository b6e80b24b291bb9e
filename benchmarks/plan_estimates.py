"""Shows how each agent's plan held: in the search, in the check, and on the runs that were in neither.

python benchmarks/plan_estimates.py STORE
"""

import sys
import time

from bloatscope.experiments.plan import planning
from bloatscope.experiments.plan.report import describe_plan, format_share
from bloatscope.experiments.plan.sample import PolicySample
from bloatscope.store import Store, plans, reads
from bloatscope.trims.context import CallContext


def main(store):
    plan = planning.read_plan(store, planning.choose_runs(store, ()))
    started = time.process_time()
    planning.update_plan(store, plan, plan.agents, lambda *_: None)
    print(f"{time.process_time() - started:.0f} s of CPU for {len(plan.agents)} agents")
    run_ids = {agent.name: agent.run_ids for agent in plan.agents}
    for agent in describe_plan(plan).agents:
        if not agent.saving:
            print(agent.name, agent.runs, agent.verdict, sep=" | ")
            continue
        later = plans.list_trimmable_runs(store, run_ids[agent.name])[agent.searched_runs :]
        rest = [run_id for run_id, _, cost in later if cost and run_id not in agent.checked_runs]
        sample = PolicySample([CallContext(reads.read_analysis(store, run_id), 1) for run_id in rest], lambda: None)
        searched = format_share(agent.search_estimate) if agent.search_estimate else "none"
        others = format_share(sample.compare(tuple(agent.policy)).saving.estimate) if rest else "none"
        figures = f"search {searched}", f"check {agent.saving.describe_share()}", f"{len(rest)} others {others}"
        print(agent.name, agent.runs, agent.policy, *figures, f"risk {agent.calls_at_risk:.1%}", sep=" | ")


if __name__ == "__main__":
    main(Store(sys.argv[1]))
