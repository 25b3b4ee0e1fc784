"""Each fixture has the name of another, and must get its own reply."""

import pytest


@pytest.fixture(scope="session")
def client(ticket):
    return ticket()


def test_other_files_client(client, check):
    check(client)


@pytest.fixture(scope="module")
def cart(ticket):
    return ticket()


def test_cart(cart, check):
    check(cart)


class TestOverride:
    @pytest.fixture(scope="module")
    def cart(self, ticket):
        return ticket()

    def test_own_cart(self, cart, check):
        check(cart)
