"""Each tool's result is random, and each test prints it, so a replay can be told from a run."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import dataclasses
import datetime
import multiprocessing
import os
import secrets
import sqlite3
import subprocess
import sys
import threading
import urllib.request
from collections.abc import AsyncIterator, Iterator
from unittest import mock

import aiohttp
import freezegun
import httpx
import pydantic
import pytest

import retake

LIVE = os.path.exists("live")
URL = os.environ["OPENAI_BASE_URL"] + "/ticket"


def fresh():
    assert LIVE, "a tool ran in replay"
    return str(secrets.randbelow(10**6))


def show(*values):
    print("\nshown:", *map(repr, values))


@dataclasses.dataclass
class Stock:
    item: int
    batch: str


class Order(pydantic.BaseModel):
    lines: list[Stock]
    due: datetime.date


class OutOfStock(LookupError):
    def __init__(self, item, *, batch):
        super().__init__(f"no item {item} in batch {batch}")
        self.batch = batch


@retake.tool
def stock(item: int) -> Stock:
    if item < 0:
        raise OutOfStock(item, batch=fresh())
    return Stock(item, fresh())


@retake.tool(name="stock-async")
async def stock_async(item: int) -> Stock:
    await asyncio.sleep(0)
    return Stock(item, fresh())


ITEMS = range(100) if LIVE else range(99, -1, -1)


def test_threads():
    with concurrent.futures.ThreadPoolExecutor(100) as pool:
        show(sorted(dict(zip(ITEMS, pool.map(stock, ITEMS))).items()))


@pytest.mark.asyncio
async def test_tasks():
    show(sorted(zip(ITEMS, await asyncio.gather(*map(stock_async, ITEMS)))))


def test_forks():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        show(pool.map(stock, range(6)))


def test_exception():
    with pytest.raises(OutOfStock) as caught:
        stock(-1)
    show(caught.value, caught.value.batch)


class Shop:
    @retake.tool(ignore=["db"])
    def order(self, db, item) -> Order | None:
        return Order(lines=[stock(item)], due=datetime.date(2020, 1, 2))


def test_method():
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        show(Shop().order(db, item=7))


def test_local_class():
    @dataclasses.dataclass
    class Receipt:
        number: str

    @retake.tool
    def pay() -> Receipt:
        return Receipt(fresh())

    show(pay())


@pytest.mark.disable_socket
@freezegun.freeze_time("2001-02-03")
def test_sealed_off():
    with mock.patch.dict(os.environ, clear=True):
        show(stock(1))


@retake.tool
def rows(count) -> Iterator[Stock]:
    for item in range(count):
        yield Stock(item, fresh())
    raise OutOfStock(count, batch=fresh())


@retake.tool
async def rows_async() -> AsyncIterator[tuple[int, str]]:
    yield 1, fresh()


@pytest.mark.asyncio
async def test_generators():
    got = []
    with pytest.raises(OutOfStock):
        got.extend(rows(2))
    show(got, next(rows(9)), [row async for row in rows_async()])


def get():
    return urllib.request.urlopen(URL).read().decode()


@retake.tool
def in_process():
    return subprocess.check_output([sys.executable, "-c", f"import urllib.request as u; print(u.urlopen({URL!r}).read())"])


@retake.step
def in_thread():
    got = []
    thread = threading.Thread(target=lambda: got.append(get()))
    thread.start()
    thread.join()
    return got


POOL = concurrent.futures.ThreadPoolExecutor(1)


@retake.step
def in_pool():
    return POOL.submit(get).result()


@retake.step
async def with_httpx():
    async with httpx.AsyncClient() as client:
        return (await client.get(URL)).text


@retake.step
async def with_aiohttp():
    async with aiohttp.ClientSession() as session, session.get(URL) as reply:
        yield await reply.text()


@pytest.mark.asyncio
async def test_steps():
    show(in_process(), POOL.submit(get).result(), in_thread(), in_pool(), await with_httpx(), [text async for text in with_aiohttp()])
