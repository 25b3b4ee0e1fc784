import asyncio
import concurrent.futures
import os
import pathlib
import urllib.request

import aiohttp
import httpx
import httpx2
import pytest
import requests

URL = "https://api.shop.test/ticket"


def with_urllib():
    return urllib.request.urlopen(URL).read().decode()


async def with_async_httpx():
    async with httpx.AsyncClient() as client:
        return (await client.get(URL)).text


async def with_aiohttp():
    async with aiohttp.ClientSession(trust_env=True) as session, session.get(URL) as reply:
        return await reply.text()


CLIENTS = {
    "requests": lambda: requests.get(URL).text,
    "httpx": lambda: httpx.get(URL).text,
    "httpx2": lambda: httpx2.get(URL).text,
    "async-httpx": lambda: asyncio.run(with_async_httpx()),
    "aiohttp": lambda: asyncio.run(with_aiohttp()),
    "thread": lambda: concurrent.futures.ThreadPoolExecutor().submit(with_urllib).result(),
}


def check(name, get=with_urllib):
    replies = get() + get()
    seen = pathlib.Path("seen", name)
    if "OPENAI_API_KEY" in os.environ:  # only a recording has keys
        seen.parent.mkdir(exist_ok=True)
        seen.write_text(replies)
    assert replies == seen.read_text()


@pytest.fixture(scope="session")
def login():
    """Each worker sets this up, in whichever test comes first."""
    with_urllib()
    yield
    with_urllib()


def test_first(login):
    check("first")


def test_second():
    check("second")


def test_größe_日本語(login):
    check("unicode")


@pytest.mark.parametrize("name", ["../up", "100%25 a\nb"])
def test_awkward(name):
    check(name.encode().hex())


@pytest.mark.parametrize("client", CLIENTS)
def test_client(client):
    check(client, CLIENTS[client])
