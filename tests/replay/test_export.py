import ast
import json
import shutil
import subprocess
import sys

import pytest

from bloatscope.replay.export import export_request, list_equivalents
from bloatscope.trims import TRIMS
from tests.replay.scenes import incident, last_call, planned
from tests.support.model_server import model_server
from tests.support.runs import user

AWKWARD = "It's \"$HOME\" `echo no` $(echo no) \\ ''' \nJSON\n \x1b[2J é 🙂"


@pytest.mark.parametrize(("form", "runner"), [("curl", ["sh"]), ("python", [sys.executable, "-"])])
def test_an_export_sends_the_same_request_and_holds_no_key(form, runner, monkeypatch):
    if form == "curl" and not shutil.which("curl"):
        pytest.skip("curl is not installed")
    monkeypatch.setenv("BLOATSCOPE_ENDPOINT_KEY", "from-the-shell")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with model_server() as server:
        side = planned(last_call([user(AWKWARD)]), endpoint=server.endpoint(key="typed-key")).trimmed
        script = export_request(side, form)
        done = subprocess.run(runner, input=script.encode(), capture_output=True, check=True)
    assert "typed-key" not in script and "\x1b" not in script
    assert server.requests[0].body == side.request == json.loads(export_request(side, "json"))
    assert server.requests[0].headers["authorization"] == "Bearer from-the-shell"
    assert b"Hello." in done.stdout


def test_settings_for_other_products_are_python_and_carry_the_trims_figures():
    plan = planned(incident("old-address"), *TRIMS, "mask-results:keep=7")
    found = {trim.NAME: list_equivalents(plan, trim) for trim in plan.trims}
    for setting in (setting for settings in found.values() for setting in settings):
        ast.parse(setting.code)
    anthropic, langchain = found["mask-results"]
    assert '"keep": {"type": "tool_uses", "value": 7}' in anthropic.code
    assert "ClearToolUsesEdit(trigger=0, keep=7)" in langchain.code
    assert found["drop-superseded"] == []
