"""Runs a function in a child process, whose libraries' output goes to a log and not to the user.

The parent writes one JSON request to the child's standard input and holds that pipe open. So the
child learns of the parent's end, however it comes, and stops too. The child answers with JSON
lines: any number of `progress` events, then one `result` or `error`.
"""

import contextlib
import importlib
import json
import logging
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NoReturn, Self

from recurra.errors import InputError, KilledError, RecurraError, error_with_status

Report = Callable[[dict[str, Any]], None]

_SECONDS_TO_CLEAN_UP = 10
_TOLD_TO_STOP = 128 + signal.SIGTERM
_SIGNS_OF_A_FULL_DISK = ("No space left on device", "disk is full", "Disk quota exceeded")

_children: set["Child"] = set()


class Child:
    """Calls `function`, written `module:name`, with `report` and the keyword `arguments`."""

    def __init__(
        self,
        function: str,
        arguments: Mapping[str, Any],
        log: Path | None = None,
        sockets: Sequence[int] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._log_path = log
        self._stopping = False
        if log:
            log.parent.mkdir(parents=True, exist_ok=True)
        self._log: IO[bytes] = log.open("a+b") if log else tempfile.TemporaryFile()  # noqa: SIM115
        self._log_start = self._log.tell()
        self._process = subprocess.Popen(
            # -P, or a file such as random.py in the user's folder would shadow a module.
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            pass_fds=sockets,
            env=environment,
            start_new_session=True,  # Ctrl-C reaches only the parent, which ends things in order.
            text=True,
        )
        self.pid = self._process.pid
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()
        _children.add(self)
        assert self._process.stdin
        request = json.dumps({"function": function, "arguments": arguments})
        with contextlib.suppress(BrokenPipeError):  # Its end is reported with the next event.
            print(request, file=self._process.stdin, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def next_event(self, timeout: float | None = None) -> dict[str, Any]:
        """The next progress or result, or nothing after `timeout`. An error is raised here."""
        try:
            line = self._lines.get(timeout=timeout)
        except queue.Empty:
            return {}
        if self._stopping:
            raise SystemExit  # Another thread is shutting down. The work has not failed.
        if not line.endswith("\n"):
            raise self._crash()
        event = json.loads(line)
        if "error" in event:
            raise error_with_status(event["error"], event["exit_status"])
        return event

    def result(self, report: Report | None = None) -> Any:
        while "result" not in (event := self.next_event()):
            if report:
                report(event["progress"])
        return event["result"]

    def ask_to_stop(self) -> None:
        assert self._process.stdin
        self._stopping = True
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()

    def stop(self, grace_seconds: float = _SECONDS_TO_CLEAN_UP) -> None:
        """Ends the child, and any process that it has started."""
        if self._log.closed:
            return
        self.ask_to_stop()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(grace_seconds)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()
        self._log.close()
        _children.discard(self)

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put("")

    def _crash(self) -> KilledError:
        status = self._process.wait()
        if status == -signal.SIGKILL:
            return KilledError("The process was killed, perhaps for lack of memory.")
        if status in (_TOLD_TO_STOP, -signal.SIGTERM):
            return KilledError("The process was told to stop.")
        self._log.seek(max(self._log_start, self._log.seek(0, os.SEEK_END) - 3000))
        ending = self._log.read().decode(errors="replace").strip()
        log = f"Its log, {self._log_path}," if self._log_path else "Its output"
        return KilledError(f"The process crashed, with status {status}. {log} ends:\n{ending}")


def _interrupt_once(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def _interrupt() -> None:
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _repeat_a_lost_interrupt(unraisable: Any) -> None:
    """Python drops an exception that strikes in a finalizer, of which TensorFlow has many."""
    if unraisable.exc_type is KeyboardInterrupt:
        signal.signal(signal.SIGTERM, _interrupt_once)
        threading.Timer(0.05, _interrupt).start()
    else:
        sys.__unraisablehook__(unraisable)


def _follow_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    _interrupt()
    time.sleep(_SECONDS_TO_CLEAN_UP)
    os.killpg(0, signal.SIGKILL)


def _main() -> NoReturn:
    events = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(**event: Any) -> None:
        with contextlib.suppress(BrokenPipeError):
            print(f"{json.dumps(event)}\n", end="", file=events, flush=True)

    status = 0
    try:
        signal.signal(signal.SIGTERM, _interrupt_once)
        sys.unraisablehook = _repeat_a_lost_interrupt
        request = json.loads(sys.stdin.readline())
        threading.Thread(target=_follow_parent, daemon=True).start()
        module, _, name = request["function"].partition(":")
        function = getattr(importlib.import_module(module), name)
        send(result=function(lambda progress: send(progress=progress), **request["arguments"]))
    except Exception as error:
        if not isinstance(error, RecurraError):
            logging.getLogger(__name__).exception("Unexpected error")
        send(error=describe_failure(error), exit_status=getattr(error, "exit_status", 1))
    except KeyboardInterrupt:
        status = _TOLD_TO_STOP
    except SystemExit:
        status = 1
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        for child in list(_children):
            child.ask_to_stop()
        for child in list(_children):
            child.stop(_SECONDS_TO_CLEAN_UP / 2)
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(status)  # TensorFlow takes seconds to unload, and its threads can hang.


def describe_failure(error: Exception) -> str:
    # By its words, as TensorFlow, SQLite and MLflow each have their own kind of error for it.
    if not isinstance(error, InputError) and any(s in str(error) for s in _SIGNS_OF_A_FULL_DISK):
        return (
            "The disk is full. No published model was harmed. Free some space, as with `recurra "
            "prune`, and then run or resume the job again."
        )
    if isinstance(error, RecurraError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error}. Check the permissions there, or set RECURRA_HOME."
    if isinstance(error, MemoryError) or type(error).__name__ == "ResourceExhaustedError":
        return (
            "There is not enough memory. Try less data, a smaller model or, in training, more "
            "training.micro_batches."
        )
    return "Unexpected error:\n" + "".join(traceback.format_exception(error))[-3000:].strip()


if __name__ == "__main__":
    # Under its own name, so that `_children` is the set that the called function adds to.
    importlib.import_module(__spec__.name)._main()
