"""Which workers are alive. Each holds a lock in the home, which is freed however it ends.

A job cannot move until the lock on its own folder is free, so a heartbeat would be no sooner.
"""

import fcntl
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from recurra.pipeline.home import Home

_FOLDER = ".workers"


@contextmanager
def present(home: Home) -> Iterator[str]:
    """Gives this worker a name that no other has had."""
    name = f"{socket.gethostname()}-{secrets.token_hex(4)}"
    hidden = home.root / _FOLDER / f".{name}"
    hidden.parent.mkdir(exist_ok=True)
    with hidden.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        hidden.rename(hidden.with_name(name))  # Only now, or it could be cleared as a dead one's.
        yield name


def living(home: Home) -> set[str]:
    """It clears what the dead have left."""
    names = set()
    for lock in home.root.glob(f"{_FOLDER}/[!.]*"):
        if is_held(lock):
            names.add(lock.name)
        else:
            lock.unlink(missing_ok=True)
    return names


def is_held(path: Path) -> bool:
    try:
        with path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
