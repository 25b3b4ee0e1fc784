import os

import pytest


@pytest.fixture(scope="module")
def login(ticket):
    yield ticket()
    ticket()


def test_first(ticket, check, login):
    check(ticket() + ticket())


def test_second(ticket, check):
    check(ticket() + ticket())


@pytest.mark.xdist_group("slow")
def test_third(ticket, check, login):
    check(ticket())


def test_hides_errors(ticket):
    try:
        ticket("?order=" + os.environ.get("ORDER", "1041"))
    except OSError:
        pass


@pytest.mark.xfail
def test_known_bug(ticket):
    assert os.environ.get("BREAK") != "test_known_bug"
    assert ticket("?order=" + os.environ.get("ORDER", "1041")) == ""


def test_skips_on_errors(ticket):
    try:
        ticket("?order=" + os.environ.get("ORDER", "1041"))
    except OSError:
        pytest.skip("the service is down")


runs = []


@pytest.mark.flaky(reruns=1)
def test_passes_when_rerun(ticket, check):
    runs.append(ticket())
    assert len(runs) == 2
    check(runs[-1])
