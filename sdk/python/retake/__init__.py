"""Steps and tools for programs that retake records and replays.

    @retake.step
    def draft(lead): ...    # always runs, and its HTTP is filed under its name

    @retake.tool
    def lookup(id): ...     # runs while recording, and never in replay

Outside retake both only call the function. The package has no assertions: PYTEST_DONT_REWRITE
"""

from retake import _process
from retake._control import Fault, Miss, RetakeError
from retake._decorators import step, tool

__all__ = ["Fault", "Miss", "RetakeError", "step", "tool"]

_process.join()
