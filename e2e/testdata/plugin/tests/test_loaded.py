"""A test that loads a key for itself, as from a vault."""

import os

import retake


@retake.tool
def search():
    os.environ["SEARCH_API_KEY"] = os.environ["VAULT_REPLY"]
    return f"403 for https://search.test/{os.environ['SEARCH_API_KEY']}/q"


def test_error(ticket):
    ticket("?error=" + search().rpartition(" ")[2])
