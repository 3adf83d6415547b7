"""The queue between requests and the threads that run models.

A free thread takes whatever has gathered while it was busy, so a lone request waits for nothing.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from recurra.limits import MAX_QUEUED_REQUESTS
from recurra.serving.adapter import Row
from recurra.serving.faults import StatusError
from recurra.serving.model import Model

_MAX_MERGED_ROWS = 64

Result = TypeVar("Result")
_Run = Callable[[Sequence[Row]], Any]


class _Work(NamedTuple):
    future: asyncio.Future[Any]
    run: _Run
    rows: Sequence[Row]
    kind: object  # Works of one kind can be merged.


class Batcher:
    def __init__(self, threads: int, on_batch: Callable[[int], None]) -> None:
        """`on_batch` is told how many requests each run answers."""
        self._on_batch = on_batch
        self._waiting: deque[_Work] = deque()
        self._changed = threading.Condition(threading.Lock())
        self._is_open = True
        for _ in range(threads):
            threading.Thread(target=self._work, name="model", daemon=True).start()

    def __len__(self) -> int:
        return len(self._waiting)

    async def rows(self, model: Model, signature_name: str, rows: Sequence[Row]) -> list[Row]:
        """The answers to checked rows, which may run along with those of other requests."""

        def run(merged: Sequence[Row]) -> list[Row]:
            return model.answer_rows(signature_name, merged)

        return await self._submit(run, rows, (model, signature_name))

    async def alone(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return await self._submit(lambda _: function(*arguments))

    def close(self) -> None:
        with self._changed:
            self._is_open = False
            self._changed.notify_all()

    def _submit(
        self, run: _Run, rows: Sequence[Row] = (), kind: object = None
    ) -> asyncio.Future[Any]:
        if len(self._waiting) >= MAX_QUEUED_REQUESTS:
            raise StatusError(
                "UNAVAILABLE", f"The queue is full, with {len(self)} requests. Try again shortly."
            )
        work = _Work(asyncio.get_running_loop().create_future(), run, rows, kind)
        with self._changed:
            self._waiting.append(work)
            self._changed.notify()
        return work.future

    def _work(self) -> None:
        while self._is_open:
            self._answer(self._take())  # In one line, so that no idle thread keeps a model.

    def _take(self) -> list[_Work]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or not self._is_open)
            if not self._waiting:
                return []
            batch, others = [self._waiting.popleft()], []
            room = _MAX_MERGED_ROWS - len(batch[0].rows) if batch[0].kind else 0
            while room > 0 and self._waiting:
                work = self._waiting.popleft()
                if work.kind == batch[0].kind and len(work.rows) <= room:
                    batch.append(work)
                    room -= len(work.rows)
                else:
                    others.append(work)
            self._waiting.extendleft(reversed(others))
        return [work for work in batch if not work.future.cancelled()]

    def _answer(self, batch: list[_Work]) -> None:
        if batch:
            self._on_batch(len(batch))
            outcomes = _outcomes(batch)
            with suppress(RuntimeError):  # The server has stopped meanwhile.
                batch[0].future.get_loop().call_soon_threadsafe(_deliver, batch, outcomes)


def _outcomes(batch: list[_Work]) -> list[Any]:
    """The result or the error of each. Where a batch fails, its requests are tried one by one."""
    try:
        answers = batch[0].run([row for work in batch for row in work.rows])
    except Exception as error:
        return [error] if len(batch) == 1 else [_outcomes([work])[0] for work in batch]
    if len(batch) == 1:
        return [answers]
    remaining = iter(answers)
    return [[next(remaining) for _ in work.rows] for work in batch]


def _deliver(batch: list[_Work], outcomes: list[Any]) -> None:
    for work, outcome in zip(batch, outcomes, strict=True):
        if not work.future.cancelled():
            has_failed = isinstance(outcome, Exception)
            (work.future.set_exception if has_failed else work.future.set_result)(outcome)
