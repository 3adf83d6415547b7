"""Decides which version answers, and which are kept in memory. It belongs to one event loop."""

import asyncio
import gc
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import tensorflow as tf

from recurra.errors import InputError, NotFoundError
from recurra.limits import MAX_LOADED_BYTES, MAX_LOADED_VERSIONS
from recurra.serving.faults import code_of
from recurra.serving.listing import Listing, Version
from recurra.serving.model import Model
from recurra.serving.repository import LIVE, Repository
from recurra.serving.servable import translated

_SECONDS_OF_PATIENCE = 2


@dataclass
class _Slot:
    """A version that is loading, has a `model`, or has an `error` as a code and a message."""

    loading: asyncio.Task[None] = field(init=False)
    model: Model | None = None
    error: tuple[str, str] | None = None
    files: tuple[int, int] = (0, 0)  # Their size, and the time of their last change.
    used_at: float = field(default_factory=time.monotonic)
    was_awaited: bool = False


class Loader:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._listings: dict[str, Listing] = {}
        self._slots: dict[Version, _Slot] = {}
        self._evicted: set[Version] = set()  # Which only a request brings back.
        self._threads = ThreadPoolExecutor(2, "loader")
        self._has_garbage = False

    def __len__(self) -> int:
        return sum(slot.model is not None for slot in self._slots.values())

    async def find(self, name: str, number: int | None = None, label: str | None = None) -> Model:
        """The version asked for, or else the highest released one that works."""
        if label not in (None, LIVE):
            labels = self.listing(name).labels
            if label not in labels:
                raise InputError(f"Unrecognized servable version label: {label}")
            number = labels[label]
        while True:
            listing = self.listing(name, number)
            candidates = self._candidates(listing, number)
            working = [version for version in candidates if not self._error(version)]
            if not working:
                wanted = f"Latest({name})" if number is None else f"Specific({name}, {number})"
                reasons = [f". Version {v.number} is broken: {self._error(v)}" for v in candidates]
                raise NotFoundError(
                    f"Servable not found for request: {wanted}{''.join(reasons[:1])}"
                )
            slot = self._slot(working[0])
            loaded = (self._slots.get(version) for version in working)
            ready = next((each for each in loaded if each and each.model), None)
            # Who trains and then asks expects the new version. Other traffic is not held up.
            if ready and ready.model and (ready is slot or slot.was_awaited):
                ready.used_at = time.monotonic()
                return ready.model
            slot.was_awaited = True
            await asyncio.wait([slot.loading], timeout=_SECONDS_OF_PATIENCE if ready else None)

    async def statuses(self, name: str, number: int | None) -> list[dict[str, object]]:
        """As GetModelStatus has them. Versions that would load only on demand are left out."""
        with suppress(NotFoundError):
            await self.find(name, number)
        listing = self.listing(name, number)
        if not listing.versions or not (listing.released or number is not None):
            raise NotFoundError(f"Could not find any versions of model {name}")
        if number is not None and number not in listing.versions:
            raise NotFoundError(f"Could not find version {number} of model {name}")
        statuses: list[dict[str, object]] = []
        for version in self._candidates(listing, number):
            if slot := self._slots.get(version):
                code, message = slot.error or ("OK", "")
                state = "AVAILABLE" if slot.model else "END" if slot.error else "LOADING"
                status = {"error_code": code, "error_message": message}
                statuses.append({"version": str(version.number), "state": state, "status": status})
        return statuses

    def listing(self, name: str, number: int | None = None) -> Listing:
        """Read again if it lacks `number`, as a new held version leaves the folder's time as is."""
        listing = self._listings.get(name)
        if not (listing and listing.is_current and (number is None or number in listing.versions)):
            listing = Listing(self.repository, name)
            self._listings.pop(name, None)
            if listing.versions:
                self._listings[name] = listing
        return listing

    async def catch_up(self) -> None:
        """Drops deleted versions, retries mended ones, and loads new ones ahead of requests."""
        started = set(self._slots)
        listings, files = await asyncio.to_thread(self._survey, self._broken())
        self._listings = listings
        present = {version for each in listings.values() for version in each.versions.values()}
        self._evicted &= present
        for version in started & set(self._slots):
            slot = self._slots[version]
            is_mended = files.get(version, slot.files) != slot.files
            if slot.loading.done() and (version not in present or is_mended):
                self._drop(version)
        if self._has_garbage:
            self._has_garbage = False
            gc.collect()  # A graph is a cycle, which Python would be in no hurry to free.
        in_use = {version.name for version, slot in self._slots.items() if slot.model}
        for name, listing in listings.items():
            live = next((v for v in listing.released if not self._error(v)), None)
            is_loading = any(not slot.loading.done() for slot in self._slots.values())
            may_load = name in in_use or (not is_loading and self._has_room(to_spare=2))
            if live and may_load and live not in self._slots and live not in self._evicted:
                self._slot(live)

    def _slot(self, version: Version) -> _Slot:
        if version not in self._slots:
            self._evicted.discard(version)
            slot = self._slots[version] = _Slot()
            slot.loading = asyncio.create_task(self._load(version, slot))
        return self._slots[version]

    async def _load(self, version: Version, slot: _Slot) -> None:
        await asyncio.get_running_loop().run_in_executor(self._threads, self._fill, version, slot)
        slot.used_at = time.monotonic()
        loaded = [key for key, each in self._slots.items() if each.model and each is not slot]
        for oldest in sorted(loaded, key=lambda key: self._slots[key].used_at):
            if not self._has_room():
                self._drop(oldest)
                self._evicted.add(oldest)

    def _fill(self, version: Version, slot: _Slot) -> None:
        while path := self._path(version):
            try:
                slot.files = _files(path)
                model = Model(version, path)
            except Exception as error:  # A damaged export raises errors of many kinds.
                if self._path(version) == path:
                    logging.exception("Cannot load %s", path)
                    cause = translated(error) if isinstance(error, tf.errors.OpError) else error
                    slot.error = code_of(cause), str(cause)
                    return
            else:
                if self._path(version) == path:  # Or it may have missed its manifest.
                    slot.model = model
                    return
        slot.error = "NOT_FOUND", "It has been deleted."

    def _survey(
        self, broken: list[Version]
    ) -> tuple[dict[str, Listing], dict[Version, tuple[int, int]]]:
        listings = {name: Listing(self.repository, name) for name in self.repository.names()}
        return listings, {v: _files(path) for v in broken if (path := self._path(v))}

    def _path(self, version: Version) -> Path | None:
        return self.repository.versions(version.name).get(version.number)

    def _has_room(self, to_spare: int = 1) -> bool:
        """Whether that many times the loaded versions would be within the limits."""
        sizes = [slot.files[0] for slot in self._slots.values() if slot.model]
        return (
            to_spare * len(sizes) <= MAX_LOADED_VERSIONS
            and to_spare * sum(sizes) <= MAX_LOADED_BYTES
        )

    def _drop(self, version: Version) -> None:
        """Requests under way keep the model until they end."""
        del self._slots[version]
        self._has_garbage = True

    def _broken(self) -> list[Version]:
        return [version for version, slot in self._slots.items() if slot.error]

    def _error(self, version: Version) -> str | None:
        slot = self._slots.get(version)
        return slot.error[1] or slot.error[0] if slot and slot.error else None

    @staticmethod
    def _candidates(listing: Listing, number: int | None) -> list[Version]:
        """A version that is held back answers only to its own number."""
        if number is None:
            return listing.released
        return [listing.versions[number]] if number in listing.versions else []


def _files(export: Path) -> tuple[int, int]:
    size = changed_at = 0
    with suppress(OSError):
        for status in map(Path.stat, export.rglob("*")):
            size, changed_at = size + status.st_size, max(changed_at, status.st_ctime_ns)
    return size, changed_at
