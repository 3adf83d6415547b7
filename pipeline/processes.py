"""Runs a function in a child process, whose libraries' output goes to a log and not to the user.

The parent writes one JSON request to the child's standard input and holds that pipe open. So the
child learns of the parent's end, however it comes, and stops too. The child answers with JSON
lines: any number of `progress` events, then one `result` or `error`.
"""

import contextlib
import importlib
import json
import os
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

from recurra.errors import RecurraError, error_with_status

Report = Callable[[dict[str, Any]], None]

_SECONDS_TO_CLEAN_UP = 10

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
            env={**(environment or {}), **os.environ},
            start_new_session=True,  # Ctrl-C reaches only the parent, which ends things in order.
            text=True,
        )
        _children.add(self)
        assert self._process.stdin
        request = json.dumps({"function": function, "arguments": arguments})
        print(request, file=self._process.stdin, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def next_event(self) -> dict[str, Any]:
        """The next progress or result. An error of the child's is raised here."""
        assert self._process.stdout
        line = self._process.stdout.readline()
        if self._stopping:
            raise SystemExit  # Another thread is shutting down. The work has not failed.
        if not line.endswith("\n"):
            raise RecurraError(self._describe_crash())
        event = json.loads(line)
        if "error" in event:
            raise error_with_status(event["error"], event["exit_status"])
        return event

    def result(self, report: Report | None = None) -> Any:
        while "result" not in (event := self.next_event()):
            if report:
                report(event["progress"])
        return event["result"]

    def fileno(self) -> int:
        """For `select`: readable once the child has said something, or has ended."""
        assert self._process.stdout
        return self._process.stdout.fileno()

    def ask_to_stop(self) -> None:
        assert self._process.stdin
        self._stopping = True
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()

    def stop(self) -> None:
        self.ask_to_stop()
        try:
            self._process.wait(_SECONDS_TO_CLEAN_UP + 5)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._log.close()
        _children.discard(self)

    def _describe_crash(self) -> str:
        status = self._process.wait()
        if status == -signal.SIGKILL:
            return (
                "The process was killed, perhaps for lack of memory. Try less data or more memory."
            )
        self._log.seek(max(self._log_start, self._log.seek(0, os.SEEK_END) - 3000))
        ending = self._log.read().decode(errors="replace").strip()
        log = f"Its log, {self._log_path}," if self._log_path else "Its output"
        return f"The process ended unexpectedly, with status {status}. {log} ends:\n{ending}"


def _interrupt_once(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def _follow_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(_SECONDS_TO_CLEAN_UP)
    os.killpg(0, signal.SIGKILL)


def _main() -> NoReturn:
    events = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(**event: Any) -> None:
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(event), file=events, flush=True)

    status = 0
    try:
        signal.signal(signal.SIGTERM, _interrupt_once)
        request = json.loads(sys.stdin.readline())
        threading.Thread(target=_follow_parent, daemon=True).start()
        module, _, name = request["function"].partition(":")
        function = getattr(importlib.import_module(module), name)
        send(result=function(lambda progress: send(progress=progress), **request["arguments"]))
    except RecurraError as error:
        send(error=str(error), exit_status=error.exit_status)
    except OSError as error:
        traceback.print_exc()
        send(error=describe_os_error(error), exit_status=1)
    except KeyboardInterrupt:
        send(error="The process was told to stop.", exit_status=1)
    except BaseException:
        traceback.print_exc()
        status = 1
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        for child in list(_children):
            child.stop()
        sys.stdout.flush()
        os._exit(status)  # TensorFlow takes seconds to unload, and its threads can hang.


def describe_os_error(error: OSError) -> str:
    return f"{error}. Check the free space and permissions there, or set RECURRA_HOME."


if __name__ == "__main__":
    # Under its own name, so that `_children` is the set that the called function adds to.
    importlib.import_module(__spec__.name)._main()
