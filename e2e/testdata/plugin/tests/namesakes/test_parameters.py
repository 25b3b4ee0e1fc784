"""Each fixture is set up several times, and must get the reply of that time."""

import pytest


@pytest.fixture(scope="module", params=["eu", "us"])
def region(request):
    return request.param


@pytest.fixture(scope="module")
def shop(region, ticket):
    return ticket()


def test_through_another_fixture(shop, check):
    check(shop)


@pytest.fixture(scope="module")
def user(ticket):
    return ticket()


@pytest.mark.parametrize("user", ["admin"], indirect=True)
def test_admin(user, check):
    check(user)


@pytest.mark.parametrize("user", [{"role": "guest"}], indirect=True)
def test_guest(user, check):
    check(user)


@pytest.fixture(scope="session")
def client(ticket):
    return ticket()


def test_this_files_client(client, check):
    check(client)
