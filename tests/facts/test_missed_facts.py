import pytest

from bloatscope.analysis.facts import find_facts
from bloatscope.analysis.facts.scanned import claim_missed_fact
from ingest.errors import Refusal
from tests.support.facts import found, marked
from tests.support.runs import assistant, user

TALK = (user("I want the Grand one."), assistant("The grand one it is."), user("Hm, the wee one."))


def test_a_fact_that_the_user_marks_is_found_without_the_language_pass():
    analysis = found(*TALK)
    claim = claim_missed_fact(analysis.ledger, "grand one", " wee one ", "size")
    (fact,) = find_facts(analysis.ledger, [claim], language=False)
    assert (fact.key, fact.new, fact.call, fact.model_found) == ("size", "wee one", 2, False)
    assert marked(analysis, fact.old_marks) == ["Grand one", "grand one"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("huge", "wee", "No call was sent .huge"), ("wee", "grand", "together with an earlier"), ("wee", "Wee", "differ")],
)
def test_a_mark_that_the_run_does_not_bear_out_is_refused(old, new, cause):
    with pytest.raises(Refusal, match=cause):
        claim_missed_fact(found(*TALK).ledger, old, new)
