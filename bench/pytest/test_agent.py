"""300 tests of an agent, each a conversation of TURNS calls. With STREAM set, the last reply is a stream."""

import os

import httpx
import openai
import pytest

TURNS, STREAM = int(os.environ["TURNS"]), "STREAM" in os.environ
POLICY = "A credit is due unless tracking shows that the parcel was signed for. " * 20
# While recording, vcrpy never gives a connection back, and would wait for ever at the pool's limit.
pool = openai.DefaultHttpxClient(limits=httpx.Limits(max_connections=None))
client = openai.OpenAI(api_key="none", max_retries=0, http_client=pool)


def ask(messages, stream):
    reply = client.chat.completions.create(model="gpt-4o-mini", messages=messages, stream=stream)
    if stream:
        return "".join(event.choices[0].delta.content or "" for event in reply)
    return reply.choices[0].message.content


@pytest.mark.parametrize("ticket", range(300))
def test_ticket(ticket):
    label = f"ticket no. {ticket}:"
    messages = [{"role": "system", "content": POLICY}]
    for turn in range(1, TURNS + 1):
        messages.append({"role": "user", "content": f"{label} where is my parcel?"})
        messages.append({"role": "assistant", "content": ask(messages, STREAM and turn == TURNS)})
        assert label in messages[-1]["content"]
