"""Each xdist worker asks a model for itself, and its tests send on what it was told."""

import json
import os
import urllib.request

import pytest

import retake


def ask(prompt):
    body = json.dumps({"model": "small", "messages": [{"role": "user", "content": prompt}]}).encode()
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    return urllib.request.urlopen(request).read().decode()


STYLE = ask("Choose a style.")
TRIES = []


@pytest.fixture(scope="module")
def drafts():
    first, second = ask("Write a draft."), ask("Write a draft.")
    assert first != second
    if os.environ.get("FIRST_TRY_FAILS") and not TRIES:
        TRIES.append(first)
        pytest.fail("The draft is no good.")
    assert first not in TRIES
    return first, second, retake.step(ask)("Write a title.")


@pytest.mark.parametrize("reader", range(6))
def test_review(drafts, reader):
    assert ask(f"Review {drafts} in the style {STYLE}, for reader {reader}.")
