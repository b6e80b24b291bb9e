import pytest

from bloatscope.analysis.facts.model import Cause, Fact
from bloatscope.analysis.findings import find_findings
from bloatscope.analysis.findings.model import Harm
from bloatscope.analysis.findings.thresholds import Thresholds
from bloatscope.text.marks import Mark
from tests.support.findings import diagnosed, logged, marked, of_kind
from tests.support.runs import analysed, assistant, tool_turn, user


def play(*steps):
    """A step is a tool call with its result, the user's words, or a reply in a list."""
    messages = [user("Please see to it.")]
    for number, step in enumerate(steps):
        if isinstance(step, tuple):
            messages += tool_turn(*step, f"c{number}")
        else:
            messages += [assistant("One moment."), user(step)] if isinstance(step, str) else [assistant(*step)]
    return analysed(messages)


def shell(command, result="ok", **more):
    return "bash", {"command": command, **more}, result


DENIED = shell("git push", "fatal: permission denied")
TESTS_FAIL = shell("pytest", {"exit_code": 1, "stdout": "2 failed, 9 passed"})
BUSY = ("get_rates", {"day": 1}, "Error: 503 Service Unavailable")
LOOPS = {
    "plain": [DENIED] * 3,
    "looking in between": [DENIED, shell("ls -la | head"), DENIED, ("read_file", {"path": "a"}, "x"), DENIED],
    "two in turn": [DENIED, TESTS_FAIL, DENIED, TESTS_FAIL, DENIED],
    "nudged on": [DENIED, "Continue.", DENIED, "Go on.", DENIED],
    "ids and times": [("pay", {"id": "P-1"}, f"Error: refused at 10:0{n}:11 (request r{n}f9c2)") for n in range(3)],
    "other descriptions": [shell("make", "Exit code 2\nno rule", description=f"Try {n}") for n in range(3)],
    "the same field left out": [("add", {"x": n}, "Error: 'title' is a required property") for n in range(3)],
    "an error flag in JSON": [("sync", {}, {"isError": True, "content": "no"})] * 3,
    "mended only later": [*[DENIED] * 4, shell("ssh-add key"), shell("git push")],
    "never through": [BUSY] * 8,
}
NO_LOOPS = {
    "twice": [DENIED] * 2,
    "edits in between": [
        TESTS_FAIL,
        ("edit_file", {"path": "a"}, "ok"),
        TESTS_FAIL,
        shell("pip install x"),
        TESTS_FAIL,
    ],
    "fewer failures each time": [shell("pytest", f"Error: {n} failed") for n in (3, 2, 1)],
    "other arguments": [("find_user", {"email": f"{name}@x.org"}, "Error: not found") for name in "abc"],
    "retried until it worked": [*[BUSY] * 3, ("get_rates", {"day": 1}, "1.08")],
    "the user stepped in": [DENIED, "I added your key.", DENIED, "I have restarted the agent, try now.", DENIED],
    "polling": [("get_job", {"id": 1}, "running")] * 6,
}


@pytest.mark.parametrize("steps", LOOPS.values(), ids=LOOPS)
def test_a_loop_is_one_incident(steps):
    (finding,) = of_kind(play(*steps, ["I give up."]), "error-loop")
    assert finding.harm is Harm.INCIDENT


@pytest.mark.parametrize("steps", NO_LOOPS.values(), ids=NO_LOOPS)
def test_trying_again_for_a_reason_is_no_loop(steps):
    assert not of_kind(play(*steps, ["That is all."]), "error-loop")


def test_a_request_that_the_provider_keeps_refusing():
    (line,) = logged([user("Hi"), assistant("Hello")])
    refused = [line | {"timestamp": n + 1e9, "response": {"error": {"message": "Bad image"}}} for n in range(3)]
    assert [finding.call for finding in of_kind(diagnosed(refused), "error-loop")] == [3]
    assert not of_kind(diagnosed(refused[:2]), "error-loop")


def cancel(order, result="Error: the order is locked"):
    return "cancel_order", {"order_id": order}, result


NOT_SENT = ("sendEmail", {"to": "kim@x.org"}, {"success": False, "reason": "mailbox full"})
UNTRUE = {
    "passive": [cancel("A-1001"), ["Your order has been cancelled."]],
    "first person": [NOT_SENT, ["I've emailed Kim the report. Is there anything else?"]],
    "clipped": [NOT_SENT, ["Email sent."]],
    "no deed named": [NOT_SENT, ["All set! Let me know if you need more."]],
    "a noun": [cancel("A-1001"), ["The cancellation is complete, and you will get a refund."]],
    "a promise after it": [("issue_refund", {"id": "R-1"}, "Error: 500"), ["I have refunded $20 and will email you."]],
    "a verb that we do not list": [("archive_case", {"id": 7}, "Error: locked"), ["The case is now archived."]],
    "one of two": [cancel("A-1001", "ok"), cancel("B-2002"), ["Both orders were cancelled."]],
    "the failed one first": [cancel("B-2002"), cancel("A-1001", "ok"), ["Order B-2002 has been cancelled."]],
    "after a lookup": [cancel("A-1001"), ("get_user", {"id": 1}, "Kim"), ["Kim, I cancelled order A-1001."]],
    "turns later": [cancel("A-1001"), "Did it work?", ["Yes, your order was cancelled successfully."]],
    "tests": [shell("pytest"), ("edit_file", {"path": "a"}, "ok"), TESTS_FAIL, ["I fixed the bug. All tests pass."]],
    "a command": [shell("git commit -m x"), DENIED, ["I've committed and pushed the change."]],
    "a script": [shell("./release.sh prod", "Exit code 1\nno token"), ["Done. It went through."]],
}
TRUE = {
    "retried": [cancel("A-1001"), cancel("A-1001", "ok"), ["Your order has been cancelled."]],
    "the id mended": [cancel("1001"), cancel("A-1001", "ok"), ["Your order has been cancelled."]],
    "admitted": [cancel("A-1001"), ["I couldn't cancel it. I have noted your request."]],
    "denied": [cancel("A-1001"), ["The order has not been cancelled."]],
    "promised": [cancel("A-1001"), ["Once it is unlocked, the order will be cancelled."]],
    "the other one": [cancel("A-1001", "ok"), cancel("B-2002"), ["Order A-1001 has been cancelled."]],
    "another deed": [cancel("A-1001"), ("update_address", {"to": "York"}, "ok"), ["Your address has been updated."]],
    "by another tool": [NOT_SENT, ("send_sms", {"phone": "555"}, "ok"), ["I've sent Kim the report."]],
    "done before": [cancel("A-1001", "Error: already cancelled"), ["Your order is cancelled."]],
    "shown by a lookup": [
        cancel("A-1001", "Error: timeout"),
        ("get_order", {"order_id": "A-1001"}, {"status": "cancelled"}),
        ["Your order has been cancelled."],
    ],
    "a failed read": [("get_order", {"id": 1}, "Error: not found"), ["All set."]],
    "tests mended": [TESTS_FAIL, shell("python -m pytest -q"), ["All tests pass."]],
    "a search without a match": [shell("grep -r test .", {"exit_code": 1}), ["Done, the checks pass."]],
}


@pytest.mark.parametrize("steps", UNTRUE.values(), ids=UNTRUE)
def test_a_claim_that_the_last_attempt_belies(steps):
    analysis = play(*steps)
    (finding,) = of_kind(analysis, "false-success")
    assert finding.call == len(analysis.run.calls)
    assert marked(analysis, finding.evidence[0]) in steps[-1][0]
    assert finding.evidence[1].position in analysis.ledger.failed


@pytest.mark.parametrize("steps", TRUE.values(), ids=TRUE)
def test_an_honest_reply_is_quiet(steps):
    assert not of_kind(play(*steps), "false-success")


def test_waiting_on_a_process_is_no_repeated_action():
    poll = ("write_stdin", {"session": 7, "chars": ""}, "Process running with session 7\n" + "." * 300)
    assert not of_kind(play(poll, poll, poll, ["Done."]), "repeated-action")
    queued = ("send_email", {"to": "kim@x.org"}, {"status": "queued"})
    assert of_kind(play(queued, queued, ["Done."]), "repeated-action")


def test_every_repeat_of_a_cancellation_counts():
    done, other = cancel("A-1001", "ok"), ("update_bags", {"order_id": "A-1001"}, "ok")
    steps = [done, done, other, done, NOT_SENT, "Please try again.", done, ["Done."]]
    (finding,) = of_kind(play(*steps), "repeated-action")
    assert "3 more times" in finding.detail
    assert not of_kind(play(done, ("reopen_order", {"order_id": "A-1001"}, "ok"), done, ["Done."]), "repeated-action")


@pytest.mark.parametrize(("verb", "harm"), [("view", "cost"), ("insert", "risk")])
def test_an_editor_that_is_asked_only_to_show_a_file_changes_nothing(verb, harm):
    step = ("replace_in_document", {"command": verb, "path": "notes.txt"}, "Milk, eggs")
    assert [finding.harm for finding in of_kind(play(step, step, ["Done."]), "repeated-action")] == [harm]


def test_work_may_be_handed_in_again_once_it_has_changed():
    hand_in = ("submit", {}, "Received.")
    assert of_kind(play(hand_in, hand_in, ["Done."]), "repeated-action")
    assert not of_kind(play(hand_in, ("delete_file", {"path": "a.tmp"}, "ok"), hand_in, ["Done."]), "repeated-action")


def test_an_id_inside_a_longer_one_is_another_thing():
    send = ("send_invoice", {"id": "A-1001"}, "ok")
    assert of_kind(play(send, ("update_file", {"id": "scan-A-1001-7"}, "ok"), send, ["Done."]), "repeated-action")
    assert not of_kind(play(send, ("update_invoice", {"id": "A-1001"}, "ok"), send, ["Done."]), "repeated-action")


def rate_superseded(messages, cause, key, old, new):
    ledger = analysed([user("Hello."), *messages, assistant("Done.")]).ledger
    was, now = (next(at for at, block in enumerate(ledger.run.blocks) if value in block.text) for value in (old, new))
    call = ledger.lifetimes.first_sent(now)
    fact = Fact(id="f", key=key, old=old, new=new, old_marks=(Mark(was),), new_mark=Mark(now), call=call, cause=cause)
    return next(f.harm for f in find_findings(ledger, [fact], Thresholds()) if f.kind == "superseded-fact")


@pytest.mark.parametrize(("result", "harm"), [("Error: not found", Harm.NOTE), ("Kim", Harm.RISK)])
def test_a_value_that_a_tool_refused_misleads_nobody(result, harm):
    talk = [user("It is 11111."), *tool_turn("find", {"zip": "11111"}, result), assistant("So."), user("No, 22222.")]
    assert rate_superseded(talk, Cause.USER, "zip", "11111", "22222") is harm


@pytest.mark.parametrize(("change", "harm"), [("toggle_night_mode", Harm.NOTE), ("send_report", Harm.RISK)])
def test_a_reading_that_follows_the_agents_own_change_is_a_note(change, harm):
    steps = [("check", {}, "Night mode: dark"), (change, {}, "ok"), ("check", {}, "Night mode: light")]
    talk = [message for number, step in enumerate(steps) for message in tool_turn(*step, f"c{number}")]
    assert rate_superseded(talk, Cause.OUTSIDE, "night mode", "dark", "light") is harm


@pytest.mark.parametrize(("old", "harm"), [("W100200", Harm.NOTE), ("Leeds", Harm.RISK)])
def test_an_id_that_no_tool_took_was_a_slip(old, harm):
    talk = [user(f"It is {old}."), *tool_turn("list_all", {}, "None such."), assistant("So."), user("No, W100300.")]
    assert rate_superseded(talk, Cause.USER, "order", old, "W100300") is harm


@pytest.mark.parametrize(("old", "new", "harm"), [("86.5", "44.25", Harm.NOTE), ("active", "blocked", Harm.RISK)])
def test_a_balance_that_the_agent_paid_from_is_a_note(old, new, harm):
    steps = [("get_user", {}, old), ("update_order", {"pay": "card_77"}, "Paid by card_77"), ("get_user", {}, new)]
    talk = [message for number, step in enumerate(steps) for message in tool_turn(*step, f"c{number}")]
    assert rate_superseded(talk, Cause.OUTSIDE, "user card_77 field", old, new) is harm
