"""What is running in this process: which run of retake, which test, and which step or tool."""

import contextvars
import dataclasses
from collections.abc import Iterator

from retake._control import Control


@dataclasses.dataclass
class Run:
    """A run of retake that this process has joined."""

    control: Control
    mode: str
    root: str
    ask_before_connecting: bool
    # The ids of the running scopes, innermost last. All threads share them.
    scopes: list[str] = dataclasses.field(default_factory=list)

    @property
    def scope(self) -> str | None:
        return next(reversed(self.scopes), None)


@dataclasses.dataclass
class Frame:
    """A call of a step or a tool, as the code inside it sees it."""

    id: str
    parent: "Frame | None"
    scope: str | None
    is_tool: bool
    ended: bool = False


# This is kept apart from os.environ, so that a test which clears that does not set its tools free.
run: Run | None = None

frame: contextvars.ContextVar[Frame | None] = contextvars.ContextVar("retake", default=None)


def current() -> str | None:
    """Returns the id of the innermost running call, or else scope."""
    return next((call.id for call in _calls()), run.scope if run else None)


def current_tool() -> str | None:
    """Returns the id of the innermost running tool."""
    return next((call.id for call in _calls() if call.is_tool), None)


def _calls() -> Iterator[Frame]:
    """Yields the calls that this code works for, innermost first."""
    call = frame.get()
    while run and call:
        # A thread or a task may outlive the test that started it, and then works for the next.
        # One that a tool has left behind cannot go on working for it, since replay runs no tool.
        if call.scope == run.scope and not (call.is_tool and call.ended):
            yield call
        call = call.parent


class Inside:
    """Makes a call the current one for a block. Unlike contextlib, it lets a frozen exception through."""

    def __init__(self, call: Frame | None) -> None:
        self._call = call

    def __enter__(self) -> None:
        self._outer = frame.get()
        frame.set(self._call)

    def __exit__(self, *_: object) -> None:
        frame.set(self._outer)
