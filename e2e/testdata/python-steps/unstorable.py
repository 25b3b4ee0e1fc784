"""Calls a tool that cannot be replayed, and hides the error as an agent would."""

import sqlite3
import sys

import retake


@retake.tool
def connect():
    return sqlite3.connect(":memory:")


@retake.tool
def count(db):
    return 1


try:
    connect() if sys.argv[1] == "result" else count(sqlite3.connect(":memory:"))
except Exception:
    pass
