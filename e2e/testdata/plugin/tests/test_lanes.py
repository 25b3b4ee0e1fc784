"""Tests that send equal requests at once, which arrive in the other order in replay."""

import asyncio
import concurrent.futures
import contextvars
import os
import secrets
import time

import pytest

import retake

DELAYS = [0.02 * place for place in range(4)][:: -1 if os.environ.get("REVERSED") else 1]


@retake.tool
def draw():
    return secrets.token_hex(2)


@pytest.fixture
def ask(ticket):
    def after(delay):
        time.sleep(delay)
        return ticket() + draw()

    return after


def test_pool(ask, check):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        if os.environ.get("REVERSED"):
            pool.submit(contextvars.copy_context().run, print)  # as a framework's own job
        jobs = [pool.submit(contextvars.copy_context().run, ask, delay) for delay in DELAYS]
        check(" ".join(job.result() for job in jobs))


def test_tasks(ask, check):
    async def best_of_four():
        return await asyncio.gather(*(asyncio.to_thread(ask, delay) for delay in DELAYS))

    check(" ".join(asyncio.run(best_of_four())))


def test_one_after_another(ask, check):
    """More jobs come first in replay, and the later ones must still get their replies in order."""
    with concurrent.futures.ThreadPoolExecutor(1) as pool:

        def wait_for(function):
            return pool.submit(lambda: function(0)).result()

        if os.environ.get("REVERSED"):
            wait_for(str)
        check(wait_for(ask) + wait_for(ask))
