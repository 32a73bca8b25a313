"""Calls that librdkafka may never return from.

While a group's coordinator is down, `send_offsets_to_transaction` ignores its timeout, and a
consumer's `close` waits for any commit that was on its way. A handle takes one call at a time, so
it must not be used again once a call has been left behind.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


def errand(call: Callable[[], Result]) -> Future[Result]:
    """Make the call on a thread that can be left behind, even at exit, unlike an executor's."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
