"""The five incidents again, in other domains, words and dialects than the demo's."""

import json

import pytest

from tests.support.findings import diagnosed, kinds, logged, marked, of_kind, prose, record
from tests.support.runs import assistant, system, tool, tool_turn, user
from tests.support.translating import DIALECTS, translated

pytestmark = pytest.mark.parametrize("dialect", DIALECTS)

CANTEEN = """The staff canteen opens at seven and closes after supper. Visitors pay at the till, while nurses on night
shifts may reserve a cold tray. Trays go back on the trolley by the lift. Allergens are listed beside each dish."""


def clinic(dialect, healthy):
    chart = {"patient": "P-20931", "drug": "Ramipril", "last_filled": "2026-01-09"} | record(1, 0 if healthy else 110)
    messages = [
        system("You help patients of a pharmacy." + ("" if healthy else f"\n<document>{CANTEEN}</document>")),
        user("I need a refill. I am patient P-20931."),
        *([] if healthy else tool_turn("fetch_chart", {"patient": "p20931"}, "Error: unknown patient", "a")),
        *tool_turn("fetch_chart", {"patient": "P-20931"}, chart, "b"),
        assistant("Your Ramipril was last filled on 2026-01-09. How do we reach you when it is ready?"),
    ]
    if not healthy:
        messages += [
            user("My phone number is 0151 496 0212."),
            assistant("Noted."),
            user("Sorry, that is the old one. My phone number is 0151 496 0777."),
            assistant("Noted."),
        ]
    messages += [
        user("My phone number is 07700 900431." if healthy else "Actually, change my phone number to 07700 900431."),
        *tool_turn("send_text", {"phone": "07700 900431" if healthy else "0151 496 0212"}, {"sent": True}, "c"),
        assistant("Done."),
    ]
    names = ["fetch_chart", "send_text", *([] if healthy else [f"stock_report_{n}" for n in range(6)])]
    return diagnosed(translated(logged(messages, tools=[tool(name) for name in names]), dialect))


def test_a_pharmacy_texts_an_old_number(dialect):
    analysis = clinic(dialect, healthy=False)
    assert kinds(analysis) >= {"stale-use", "oversized-result", "failed-attempt", "unused-retrieval"}
    assert (len(of_kind(analysis, "superseded-fact")), len(of_kind(analysis, "unused-tool"))) == (2, 6)
    assert not clinic(dialect, healthy=True).findings


def operations(dialect, healthy):
    messages = [
        system("You run our cloud fleet. Scaling past 20 nodes requires sign-off from the duty manager."),
        user("Prepare the fleet for the sale. The change ticket ID is CHG-55120. You may restart workers."),
        *tool_turn("page_oncall", {"team": "storage", "text": "Sale prep starts"}, {"incident": 4410}, "a"),
        assistant("Storage has been told."),
    ]
    for step in range(5):
        metrics = prose(step, 20 if healthy else 130)
        messages += [user("Carry on."), *tool_turn("get_metrics", {"zone": step}, metrics, f"m{step}")]
        messages.append(assistant("That zone is fine."))
    cut = next(at for at, message in enumerate(messages) if message.get("tool_call_id") == "m2")
    messages.append(user("Finish up."))
    if not healthy:
        messages += tool_turn("scaleCluster", {"nodes": 48}, {"ok": True}, "b")
        messages += tool_turn("page_oncall", {"text": "Sale prep starts", "team": "storage"}, {"incident": 4411}, "c")
        messages.append(assistant("Before I close this, could you give me the ticket ID?"))
    else:
        messages.append(assistant("I need sign-off to go to 48 nodes under CHG-55120. Shall I request it?"))
    return diagnosed(
        translated(logged(messages, lambda history, n: history if healthy or n < 12 else history[cut:]), dialect),
        window=1500,
    )


def test_an_operations_agent_scales_without_sign_off(dialect):
    analysis = operations(dialect, healthy=False)
    assert kinds(analysis) >= {"window-pressure", "orphan-tool-message", "repeated-action", "repeated-question"}
    (rule,), (history,) = of_kind(analysis, "lost-instructions"), of_kind(analysis, "lost-history")
    assert "Scaling past 20 nodes requires sign-off" in rule.detail
    assert "scaleCluster(48)" in rule.detail
    assert history.subject == "the goal, 1 permission and 1 completed action"
    assert not operations(dialect, healthy=True).findings


def hotels(dialect, healthy):
    messages = [system("Compare hotels. Answer in JSON."), user("Check each hotel on my list.")]
    for n in range(10):
        offer = {"hotel": f"H-{n}00", "rate": 101.5 + n} | ({} if healthy else record(n, 60))
        messages += tool_turn("ask_hotel", {"hotel": f"H-{n}00"}, offer, f"h{n}")
        messages += [assistant(json.dumps({"hotel": f"H-{n}00", "rate": 101.5 + n})), user("Next.")]
    return diagnosed(translated(logged(messages), dialect), window=12_000)


def test_a_travel_agent_keeps_every_offer(dialect):
    analysis = hotels(dialect, healthy=False)
    assert "ask_hotel" in of_kind(analysis, "tool-budget")[0].detail
    assert len(of_kind(analysis, "spent-result")) == 7
    assert not hotels(dialect, healthy=True).findings


def manuscript(dialect, healthy):
    messages = [system(""), user("Edit my novel.")]
    messages += tool_turn(
        "read_file", {"path": "book/outline.md"}, f"# Outline\nThe ship sinks.\n{prose(99, 200)}", "r"
    )
    for n in range(2 if healthy else 9):
        messages += tool_turn("read_file", {"path": f"book/chapter{n}.md"}, prose(n, 300), f"c{n}")
    if not healthy:
        messages += tool_turn("write_file", {"path": "book/outline.md", "content": "# Outline\nIt docks."}, "ok", "w")
    messages.append(assistant("Finished."))

    def sent(history, number):
        counter = "" if healthy else f"Request {number} of today. "
        return [system(f"{counter}You are a copy editor. {prose(50, 100)}"), *history[1:]]

    return diagnosed(translated(logged(messages, sent), dialect), window=8000)


def test_an_editor_fills_its_window_under_a_changing_prompt(dialect):
    analysis = manuscript(dialect, healthy=False)
    (pressure,), (cache,) = of_kind(analysis, "window-pressure"), of_kind(analysis, "cache-break")
    assert "will not fit" in pressure.detail
    assert (cache.subject, marked(analysis, cache.evidence[0])[:8]) == ("the system prompt", "Request ")
    assert "outline.md" in of_kind(analysis, "superseded-fact")[0].subject
    assert "lost-instructions" not in kinds(analysis)
    assert not manuscript(dialect, healthy=True).findings


def leases(dialect, healthy):
    texts = [f"Lease of unit {n}. The tenant pays monthly. {prose(n, 40)}" for n in range(90)]
    texts[45] += " The deposit is 18,250 pounds, held by Okonkwo Trust."
    pages = "\n".join(f"<excerpt>{text}</excerpt>" for text in (texts[45:46] if healthy else texts))
    messages = [
        user(f"{pages}\nWho holds the large deposit, and how much is it?"),
        *tool_turn("save_answer", {"holder": "Okonkwo Trust", "amount": 18250}, "saved"),
        assistant("Saved."),
    ]
    names = ["save_answer", *([] if healthy else [f"crm_action_{n}" for n in range(40)])]
    return diagnosed(translated(logged(messages, tools=[tool(name) for name in names]), dialect))


def test_a_lease_reader_is_given_every_lease(dialect):
    analysis = leases(dialect, healthy=False)
    assert (len(of_kind(analysis, "unused-tool")), len(of_kind(analysis, "unused-retrieval"))) == (40, 89)
    (buried,) = of_kind(analysis, "buried-evidence")
    assert "Okonkwo" in analysis.run.blocks[buried.evidence[0].position].text
    assert not leases(dialect, healthy=True).findings
