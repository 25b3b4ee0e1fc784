"""Tests that share async clients, and each run in an event loop of their own."""

import asyncio
import os

import httpx
import openai
import pytest

model = openai.AsyncOpenAI()
service = httpx.AsyncClient(base_url=os.environ["OPENAI_BASE_URL"])
service.headers["User-Agent"] = os.environ.get("AGENT", service.headers["User-Agent"])


async def ask_model():
    return await model.post("/ticket", cast_to=str)


async def ask_service():
    try:
        return (await service.post("/ticket")).text
    except RuntimeError:  # as a retry decorator would
        return (await service.post("/ticket")).text


@pytest.mark.parametrize("ask", [ask_model, ask_service])
@pytest.mark.parametrize("place", ["first", "second"])
def test_ask(ask, place, check):
    check(asyncio.run(ask()))
