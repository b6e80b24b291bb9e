import json

import pytest

from bloatscope.analysis.pipeline import analyse
from bloatscope.text.marks import Mark
from ingest.builder import RunBuilder
from ingest.model import Call, Kind, Role, Run, make_block
from tests.support.facts import changes, found, marked
from tests.support.runs import assistant, tool_turn

SOURCE = 'def area(side):\n    log("area")\n    return side * 2\n\ndef twice(x):\n    return x + x\n'
NUMBERED = "".join(f"{number:6}\t{line}\n" for number, line in enumerate(SOURCE.splitlines(), 1))
READ = tool_turn("Read", {"file_path": "/repo/shapes.py"}, NUMBERED)
EDIT = ("Edit", {"file_path": "/repo/shapes.py", "old_string": "side * 2", "new_string": "side ** 2"})
PATCH = (
    '*** Begin Patch\n*** Update File: shapes.py\n@@\n     log("area")\n-    return side * 2\n+    return side ** 2\n'
)


@pytest.mark.parametrize(
    "read",
    [
        READ,
        tool_turn("read_file", {"path": "./shapes.py"}, json.dumps({"content": NUMBERED})),
        tool_turn("bash", {"command": "cd /repo && cat shapes.py"}, f"<returncode>0</returncode>\n<output>\n{SOURCE}"),
        tool_turn("exec", {"cmd": "sed -n '1,9p' shapes.py"}, f"Process exited with code 0\nOutput:\n{SOURCE}"),
    ],
    ids=["numbered", "in JSON", "cat", "sed"],
)
@pytest.mark.parametrize(
    "edit",
    [
        EDIT,
        ("apply_patch", {"input": PATCH}),
        ("bash", {"command": r"sed -i 's/side \* 2/side ** 2/' shapes.py"}),
        ("write_file", {"path": "shapes.py", "content": SOURCE.replace("* 2", "** 2")}),
    ],
    ids=["replace", "patch", "sed", "rewrite"],
)
def test_an_edit_marks_only_the_line_that_it_changed(read, edit):
    analysis = found(*read, *tool_turn(*edit, "Success."))
    (fact,) = analysis.facts
    assert fact.key.endswith("shapes.py line 3")
    assert (marked(analysis, fact.old_marks), fact.new, fact.call) == (["return side * 2"], "return side ** 2", 3)


@pytest.mark.parametrize(
    "result",
    ["<tool_use_error>File has been modified.</tool_use_error>", "Error: no match", "<returncode>1</returncode>"],
)
def test_a_failed_edit_changes_nothing(result):
    assert changes(*READ, *tool_turn(*EDIT, result)) == []


def test_a_file_of_the_same_name_in_another_folder_is_another_file():
    assert changes(*READ, *tool_turn("Edit", EDIT[1] | {"file_path": "/repo/old/shapes.py"}, "Done.")) == []


def test_an_edit_that_is_undone_makes_the_line_current_again():
    undo = {"file_path": "/repo/shapes.py", "old_string": "return side ** 2", "new_string": "return side * 2"}
    assert [old for _, old, _ in changes(*READ, *tool_turn(*EDIT, "Done."), *tool_turn("Edit", undo, "Done."))] == [
        "return side ** 2"
    ]


def test_an_insertion_strikes_out_nothing():
    insert = {"file_path": "/repo/shapes.py", "old_string": 'log("area")', "new_string": 'log("area")\ncheck(side)'}
    analysis = found(*READ, *tool_turn("Edit", insert, "Done."))
    (fact,) = analysis.facts
    assert (marked(analysis, fact.old_marks), fact.new) == ([""], "check(side)")


def test_a_long_file_read_again_outdates_the_whole_copy_only_if_it_differs():
    def read(count):
        return tool_turn("read_file", {"path": "notes.md"}, "\n".join(f"Note {number}" for number in range(count)))

    assert changes(*read(30), *read(30)) == []
    (fact,) = found(*read(30), *read(31)).facts
    assert (fact.key, fact.old_marks) == ("notes.md", (Mark(2),))


def test_an_edit_that_fails_on_a_line_that_is_gone_is_a_stale_use():
    again = {"file_path": "/repo/shapes.py", "old_string": "    return side * 2", "new_string": "    return 0"}
    (fact,) = found(*READ, *tool_turn(*EDIT, "Done."), *tool_turn("Edit", again, "Error: not found")).facts
    assert [use.call for use in fact.stale_uses] == [3]


def test_a_reply_that_quotes_an_old_setting_is_a_stale_use():
    analysis = found(
        *tool_turn("read_file", {"path": "app.ini"}, "port = 80\nretries = 2\n"),
        *tool_turn("edit_file", {"path": "app.ini"}, "Changed retries from 2 to 4."),
        assistant("It uses port 80 and makes 2 retries."),
    )
    (fact,) = analysis.facts
    assert (fact.key, marked(analysis, [use.mark for use in fact.stale_uses])) == ("retries in app.ini", ["2 retries"])


def fenced_run(edit_thread):
    builder = RunBuilder()
    steps = [("main", "cat shapes.py", SOURCE), (edit_thread, "sed -i 's/twice/double/' shapes.py", "")]
    for thread, command, output in steps:
        builder.call(Call(thread=thread), [make_block(Kind.TEXT, Role.ASSISTANT, f"```bash\n{command}\n```")])
        builder.extend(thread, [make_block(Kind.TOOL_RESULT, Role.USER, output)])
        builder.call(Call(thread=thread))
    return builder.build(Run(id="r", name="r", format="test"))


def test_commands_written_in_replies_count_within_their_own_thread():
    assert [fact.old for fact in analyse(fenced_run("main")).facts] == ["def twice(x):"]
    assert analyse(fenced_run("helper")).facts == []
