"""Streams whose state the server keeps between the chunks of a sequence."""

import asyncio
import hashlib
import secrets
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recurra.errors import ConflictError, InputError, NotFoundError, excerpt
from recurra.limits import MAX_STREAM_BYTES, MAX_STREAMS
from recurra.serving import adapter
from recurra.serving.batching import Batcher
from recurra.serving.faults import StatusError
from recurra.serving.listing import Version
from recurra.serving.loader import Loader
from recurra.serving.model import Model
from recurra.serving.names import STEP_SIGNATURE, why_no_stream
from recurra.serving.tensors import dumps


@dataclass
class Stream:
    id: str
    version: Version  # Not the model, so that an idle stream keeps none in memory.
    idle_seconds: float
    used_at: float = field(default_factory=time.monotonic)
    next_chunk: int = 0
    state: np.ndarray = field(default_factory=lambda: np.zeros(1, np.float32))
    last_digest: bytes = b""
    last_reply: bytes = b""
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def size(self) -> int:
        return self.state.nbytes + len(self.last_reply)

    @property
    def has_expired(self) -> bool:
        return time.monotonic() - self.used_at > self.idle_seconds and not self.turn.locked()

    def description(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "model": self.version.name,
            "version": self.version.number,
            "next_chunk": self.next_chunk,
            "idle_seconds": self.idle_seconds,
        }


class Streams:
    def __init__(self, loader: Loader, batcher: Batcher) -> None:
        self._loader, self._batcher = loader, batcher
        self._open: dict[str, Stream] = {}
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._open)

    def open(self, model: Model, idle_seconds: float) -> Stream:
        if not model.is_ours or STEP_SIGNATURE not in model.servable.signatures:
            raise InputError(why_no_stream(model.version.name, model.manifest.get("no_step")))
        if len(self) >= MAX_STREAMS:
            raise _too_many(f"{MAX_STREAMS:,} streams are open")
        self._check_room(1)
        stream = Stream(secrets.token_urlsafe(16), model.version, idle_seconds)
        self._open[stream.id] = stream
        self._bytes += stream.size
        return stream

    def find(self, stream_id: str) -> Stream:
        stream = self._open.get(stream_id)
        if not stream or stream.has_expired:
            raise NotFoundError(
                f"There is no stream {excerpt(stream_id)}. It was closed, it expired, or the "
                "server has restarted. Open another, and send the sequence from its start."
            )
        stream.used_at = time.monotonic()
        return stream

    async def send(self, stream_id: str, number: int, instance: Any, body: bytes) -> bytes:
        """The reply, which a retry of the last chunk gets again. A failure changes nothing."""
        digest = hashlib.sha256(body).digest()
        async with self.find(stream_id).turn:
            stream = self.find(stream_id)  # It may have been closed meanwhile.
            if number == stream.next_chunk - 1 and digest == stream.last_digest:
                return stream.last_reply
            if number != stream.next_chunk:
                fault = "is too early" if number > stream.next_chunk else "was already taken"
                raise ConflictError(
                    f"Chunk {number} {fault}: the next is {stream.next_chunk}. Only the last one "
                    "can be sent again, with the same body."
                )
            answer = await self._advance(stream, instance)
            state = answer.pop("state").copy()  # A view would keep the whole batch's.
            reply = dumps({"prediction": answer, "next_chunk": number + 1})
            self._check_room(state.nbytes + len(reply) - stream.size)
            self._move(stream, number + 1, state, digest, reply)
            return reply

    async def reset(self, stream_id: str) -> Stream:
        async with self.find(stream_id).turn:
            stream = self.find(stream_id)
            self._move(stream, 0, np.zeros(1, np.float32), b"", b"")
            return stream

    async def close(self, stream_id: str) -> Stream:
        async with self.find(stream_id).turn:
            return self._remove(self.find(stream_id))

    def expire(self) -> None:
        for stream in [stream for stream in self._open.values() if stream.has_expired]:
            self._remove(stream)

    async def _advance(self, stream: Stream, instance: Any) -> adapter.Row:
        name, number, _ = stream.version
        if self._loader.listing(name, number).versions.get(number) != stream.version:
            raise NotFoundError(f"Version {number} of {name}, which this stream ran on, is gone.")
        model = await self._loader.find(name, number)
        specs = model.servable.signature(STEP_SIGNATURE).inputs
        (row,) = adapter.checked_rows([instance], specs)
        if row["state"].any():
            raise InputError("The server keeps a stream's state. Send the steps alone.")
        row["state"] = stream.state
        (answer,) = await self._batcher.rows(model, STEP_SIGNATURE, [row])
        return answer

    def _move(
        self, stream: Stream, next_chunk: int, state: np.ndarray, digest: bytes, reply: bytes
    ) -> None:
        self._bytes += state.nbytes + len(reply) - stream.size
        stream.next_chunk, stream.state, stream.used_at = next_chunk, state, time.monotonic()
        stream.last_digest, stream.last_reply = digest, reply

    def _remove(self, stream: Stream) -> Stream:
        self._bytes -= stream.size
        return self._open.pop(stream.id)

    def _check_room(self, growth: int) -> None:
        if self._bytes + growth > MAX_STREAM_BYTES:
            raise _too_many(f"The open streams hold {MAX_STREAM_BYTES >> 20:,} MiB")


def _too_many(fact: str) -> StatusError:
    return StatusError("RESOURCE_EXHAUSTED", f"{fact}, which is the limit. Close some, or wait.")
