"""The providers' own SDKs, with only their base URL changed."""

import anthropic
import openai
import pytest
from google import genai

from tests.support.proxy import REPLY, read_runs

KEY = "test-key-0a1b2c3d4e5f6789"
RULES = "You run a library desk."


def ask_chat(url, turns, stream):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY)
    messages = [{"role": "system", "content": RULES}, *turns]
    reply = client.chat.completions.create(model="gpt-4.1", messages=messages, stream=stream)
    return "".join(c.choices[0].delta.content or "" for c in reply) if stream else reply.choices[0].message.content


def ask_responses(url, turns, stream):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY)
    reply = client.responses.create(model="gpt-4.1", instructions=RULES, input=turns, stream=stream)
    return "".join(getattr(event, "delta", "") for event in reply) if stream else reply.output_text


def ask_claude(url, turns, stream):
    client = anthropic.Anthropic(base_url=url, api_key=KEY)
    request = {"model": "claude-haiku-4-5", "system": RULES, "messages": turns, "max_tokens": 50}
    if not stream:
        return client.messages.create(**request).content[0].text
    with client.messages.stream(**request) as reply:
        return reply.get_final_text()


def ask_gemini(url, turns, stream):
    client = genai.Client(api_key=KEY, vertexai=False, http_options={"base_url": url})
    contents = [{"role": t["role"].replace("assistant", "model"), "parts": [{"text": t["content"]}]} for t in turns]
    request = {"model": "gemini-2.5-flash", "contents": contents, "config": {"system_instruction": RULES}}
    if stream:
        return "".join(chunk.text for chunk in client.models.generate_content_stream(**request))
    return client.models.generate_content(**request).text


ASKERS = {"openai-chat": ask_chat, "openai-responses": ask_responses, "anthropic": ask_claude, "gemini": ask_gemini}


def test_each_sdk_gets_its_reply_and_each_conversation_is_stored_as_one_run(start_proxy, upstream, store):
    proxy = start_proxy("--tag", "team=desk")
    for name, ask in ASKERS.items():
        turns = [{"role": "user", "content": f"Is the atlas of {name} in?"}]
        assert ask(proxy.url, turns, stream=False) == REPLY
        turns += [{"role": "assistant", "content": REPLY}, {"role": "user", "content": "And now?"}]
        assert ask(proxy.url, turns, stream=True) == REPLY

    assert proxy.stop() == 0
    assert "Stored 8 of 8 calls" in proxy.output
    assert all(KEY in str(request.headers) for request in upstream.received)
    runs = read_runs(store).values()
    assert len({run.calls[0].dialect for run in runs}) == len(runs) == 4
    assert {run.calls[1].model for run in runs} == {"gpt-4.1", "claude-sonnet-4-5", "gemini-2.5-flash"}
    for run in runs:
        assert run.tags == {"team": "desk"}
        assert [(call.usage.input, call.error, call.complete) for call in run.calls] == [(40, None, True)] * 2
        assert [block.text for block in run.output(run.calls[1])] == [REPLY]
        assert run.input(run.calls[1])[0].text == RULES
    assert not list(store.path.parent.glob("*.proxy/*"))


def test_each_sdk_raises_its_own_error_for_the_upstream_s(start_proxy, upstream):
    error = {"error": {"message": "No such model.", "code": 404}}
    upstream.script = lambda handler, _: handler.send(error, 404)
    proxy = start_proxy()
    raised = (openai.NotFoundError, openai.NotFoundError, anthropic.NotFoundError, genai.errors.ClientError)
    for ask, kind in zip(ASKERS.values(), raised, strict=True):
        with pytest.raises(kind, match="No such model"):
            ask(proxy.url, [{"role": "user", "content": "Hello"}], stream=True)
