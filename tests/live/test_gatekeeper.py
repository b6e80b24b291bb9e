import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from starlette.websockets import WebSocket, WebSocketDisconnect

from bloatscope.ui.access import Access, visitors_are_remote
from bloatscope.ui.gatekeeper import Gatekeeper

TOKEN = "a-token-for-this-test"
BEARER = {"authorization": f"Bearer {TOKEN}"}
GUARDED = [("GET", "/"), ("GET", "/media/report.html"), ("PUT", "/_stcore/upload_file/a/b"), ("POST", "/v1/traces")]
ELSEWHERE = "192.0.2.7"


async def inside(scope, receive, send):
    if scope["type"] == "websocket":
        await WebSocket(scope, receive, send).accept()
    else:
        await PlainTextResponse("inside")(scope, receive, send)


def visitor(address="127.0.0.1", host="localhost:8501"):
    """In process: the address is only what the app is told."""
    return TestClient(Gatekeeper(inside), f"http://{host}", client=(address, 50000), headers={"host": host})


def gets_in(client, **headers):
    """Whether the routes and the websocket let it in; they must all agree."""
    answers = {client.request(method, path, headers=headers).text == "inside" for method, path in GUARDED}
    assert answers == {opens_websocket(client, **headers)}
    return answers.pop()


def opens_websocket(client, **headers):
    try:
        with client.websocket_connect(f"ws://{client.base_url.netloc.decode()}/_stcore/stream", headers=headers):
            return True
    except WebSocketDisconnect:
        return False


@pytest.fixture
def shared(monkeypatch):
    monkeypatch.setenv("BLOATSCOPE_TOKEN", TOKEN)


@pytest.mark.parametrize("host", ["localhost:8501", "127.0.0.1:8501", "LOCALHOST", "[::1]:8501"])
def test_this_machine_needs_nothing(host):
    assert gets_in(visitor(), host=host, origin=f"http://{host}")
    assert not visitors_are_remote()


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example", "other.example@localhost", "", "[:"])
def test_another_name_for_this_machine_is_refused(host):
    assert not gets_in(visitor(), host=host)


def test_without_a_token_other_machines_proxies_and_sites_are_refused():
    assert not gets_in(visitor(ELSEWHERE))
    for header in ("forwarded", "X-Forwarded-For", "x-forwarded-host", "via", "x-real-ip", "cf-connecting-ip"):
        assert not gets_in(visitor(), **{header: "127.0.0.1"})
    assert not gets_in(visitor(), origin="http://localhost:3000")
    assert "--host" in visitor(ELSEWHERE).get("/").text


@pytest.mark.parametrize("address", ["127.0.0.1", ELSEWHERE])
def test_a_shared_server_asks_everyone_for_the_token(shared, address):
    client = visitor(address, "team.example")
    assert visitors_are_remote()
    assert not gets_in(client)
    assert not gets_in(client, authorization="Bearer wrong")
    assert gets_in(client, **BEARER)
    assert [client.get(path).status_code for path in ("/", "/v1/logs", "/_stcore/health")] == [401, 401, 200]


@pytest.mark.parametrize("by_form", [False, True])
def test_a_browser_gives_the_token_once_and_keeps_its_deep_link(shared, by_form):
    client = visitor(ELSEWHERE, "team.example")
    assert client.post("/", data={"token": "wrong"}).status_code == client.get("/?token=é").status_code == 401
    link = "/inspector?run=a+b"
    answer = client.post(link, data={"token": TOKEN}) if by_form else client.get(f"{link}&token={TOKEN}")
    assert (answer.text, str(answer.url)) == ("inside", f"http://team.example{link}")
    cookie = answer.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert TOKEN not in cookie
    assert opens_websocket(client)
    assert not opens_websocket(client, origin="http://other.example")


def test_signing_in_never_leads_to_another_site(shared):
    answer = visitor().get(f"http://localhost:8501//other.example/?token={TOKEN}", follow_redirects=False)
    assert answer.headers["location"] == "/other.example/"


def test_a_shared_server_can_be_held_to_its_names(shared, monkeypatch):
    monkeypatch.setenv("BLOATSCOPE_HOSTS", "Team.example, traces.example")
    assert gets_in(visitor(ELSEWHERE, "team.example"), **BEARER)
    assert not gets_in(visitor(ELSEWHERE, "other.example"), **BEARER)


@pytest.mark.parametrize(
    ("claims", "admitted"),
    [
        ({"email": "One@Team.example"}, True),
        ({"email": "guest@other.example"}, True),
        ({"email": "one@team.example", "email_verified": False}, False),
        ({"email": "one@not-team.example"}, False),
        ({"email": "someone@other.example"}, False),
        ({}, False),
    ],
)
def test_a_login_admits_only_the_listed(claims, admitted):
    assert Access(logins=("@team.example", "guest@other.example")).admits(claims) is admitted
