"""What is running in this process: which run of retake, which test, and which step or tool."""

import contextvars
import dataclasses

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
    # A tool does not run in replay, so a thread that it left behind cannot go on working for it.
    expired: bool = False


# This is kept apart from os.environ, so that a test which clears that does not set its tools free.
run: Run | None = None

frame: contextvars.ContextVar[Frame | None] = contextvars.ContextVar("retake", default=None)


def current() -> str | None:
    """Returns the id of the innermost running call, or else scope."""
    if run is None:
        return None
    scope, call = run.scope, frame.get()
    # A thread or a task may outlive the test that started it, and then works for the next.
    while call is not None and (call.expired or call.scope != scope):
        call = call.parent
    return call.id if call else scope


class Inside:
    """Makes a call the current one for a block. Unlike contextlib, it lets a frozen exception through."""

    def __init__(self, call: Frame | None) -> None:
        self._call = call

    def __enter__(self) -> None:
        self._outer = frame.get()
        frame.set(self._call)

    def __exit__(self, *_: object) -> None:
        frame.set(self._outer)
