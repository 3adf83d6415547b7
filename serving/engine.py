"""What REST, gRPC and streams share: the models, the queue before them, and the metrics."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from recurra.cores import usable_cores
from recurra.serving import adapter
from recurra.serving.adapter import Row
from recurra.serving.batching import Batcher
from recurra.serving.bodies import SMALL_BYTES, Budget
from recurra.serving.loader import Loader
from recurra.serving.metrics import Metrics
from recurra.serving.model import Model
from recurra.serving.repository import Repository
from recurra.serving.streams import Streams

_SECONDS_BETWEEN_POLLS = 1

Result = TypeVar("Result")


class Engine:
    def __init__(self, repository: Repository, threads: int | None = None) -> None:
        self.metrics = metrics = Metrics()
        self.budget = Budget()
        self.loader = Loader(repository)
        cores = len(usable_cores())
        self.batcher = Batcher(threads or cores, metrics.batch_sizes.observe)
        # Apart, so that a slow model of another's holds up none of ours. They mostly wait on
        # TensorFlow's own threads, and so can be many.
        self.others = Batcher(4 * cores, metrics.batch_sizes.observe)
        self.streams = Streams(self.loader, self.batcher)
        self._side_thread = ThreadPoolExecutor(1, "bodies")
        metrics.follow("recurra_loaded_versions", "Versions in memory.", self.loader.__len__)
        metrics.follow(
            "recurra_queued_requests",
            "Requests that wait.",
            lambda: len(self.batcher) + len(self.others),
        )
        metrics.follow("recurra_open_streams", "Streams that are open.", self.streams.__len__)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self._poll()
        polling = asyncio.create_task(self._keep_polling())
        try:
            yield
        finally:
            polling.cancel()
            self.batcher.close()
            self.others.close()

    async def convert(self, size: int, function: Callable[..., Result], *arguments: Any) -> Result:
        """Work on a message of `size` bytes. Large ones take turns aside, to let small ones by."""
        if size <= SMALL_BYTES:
            return function(*arguments)
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._side_thread, function, *arguments)

    async def answer(
        self, model: Model, signature_name: str, instances: Sequence[Any], size: int
    ) -> list[Row]:
        """From one of our own models, whose rows may be ragged and share a batch with others."""
        adapter.check_row_count(len(instances))
        specs = model.servable.signature(signature_name).inputs
        rows = await self.convert(size, adapter.checked_rows, instances, specs)
        answers = await self.batcher.rows(model, signature_name, rows)
        return adapter.padded_as_sent(answers, instances)

    async def _keep_polling(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_POLLS)
            await self._poll()

    async def _poll(self) -> None:
        try:
            self.streams.expire()
            await self.loader.catch_up()
            with suppress(OSError):  # A folder that is mounted read-only can still be served.
                await asyncio.to_thread(self.loader.repository.write_config)
        except Exception:
            logging.exception("Cannot read the models' folder")
