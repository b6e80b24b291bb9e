import pytest

from bloatscope.loading.refreshing import reanalyse
from bloatscope.store import listing, reads
from bloatscope.text.titles import choose_title
from tests.support.runs import assistant, run_of, system, user
from tests.support.stories import chat, stored

TRACE_ID = "8e419d3288419b5d944270505640e183"


def titled(name, *said):
    return choose_title(run_of({"id": name, "messages": [system("Be brief."), *map(user, said), assistant("Ok")]}))


@pytest.mark.parametrize(
    "name", [TRACE_ID, "chat_c32ff304-28ad-4a7d", "chatcmpl-9xKq2LmZr7TtWvB4aa", "log.jsonl:12", "7"]
)
def test_a_run_named_by_an_id_takes_its_first_user_message(name):
    said = "<system-reminder>Be kind.</system-reminder>", "<task>\n# Where is\nmy order?</task>", "Hello?"
    assert titled(name, *said) == "Where is my order?"


@pytest.mark.parametrize("name", ["django__django-11179", "task-3-trial-0", "CustomerSupportEscalation"])
def test_a_name_that_says_something_stays(name):
    assert titled(name, "Please solve this issue.") is None


def test_a_run_stored_without_a_title_gains_one_and_is_otherwise_the_same(store):
    run_id = stored(store, chat(TRACE_ID, text="Where is my order"))
    before = reads.read_run(store, run_id)[0]
    with store.writing() as connection:
        connection.execute("UPDATE stored_runs SET title = NULL, rest = '{}', revision = 'old', analysed_with = 'old'")
    reanalyse(store, [run_id])
    assert listing.read_summary(store, run_id)["title"] == "Where is my order 0"
    assert reads.read_run(store, run_id)[0] == before
    assert before.title is None
