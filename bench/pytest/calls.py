"""Prints the mean time of a call of a step or a tool, whichever the argument names."""

import sys
import time

import retake

CALLS = 1000


@getattr(retake, sys.argv[1])
def find_order(number: int) -> dict:
    return {"number": number, "status": "at the depot"}


start = time.perf_counter()
for number in range(CALLS):
    assert find_order(number)["number"] == number
print(f"{(time.perf_counter() - start) / CALLS:.9f}s", end="")
