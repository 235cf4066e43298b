"""What the command line says besides its results: on standard error, and never with a secret in it."""

import os
import sys
from types import TracebackType

from tailrace.errors import TailraceError
from tailrace.settings import Settings

_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Terminal:
    def __init__(self) -> None:
        self._secret_holders: list[Settings] = []

    def keep_secret(self, settings: Settings) -> None:
        self._secret_holders.append(settings)

    def redact(self, text: str) -> str:
        for settings in self._secret_holders:
            text = settings.redact(text)
        return text

    def say(self, text: str) -> None:
        sys.stderr.write(self.redact(text) + "\n")

    def complain(self, error: BaseException, *, traceback: bool) -> None:
        if traceback:
            from traceback import format_exception

            self.say("".join(format_exception(error)).rstrip())
        elif isinstance(error, TailraceError | KeyboardInterrupt):
            self.say(f"error: {message_of(error)}")
        else:
            self.say(f"error: {message_of(error)}\nAdd --traceback to see how it came about.")

    def discard_output(self) -> None:
        """Keep Python from flushing, at exit, to a reader that has gone."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def message_of(error: BaseException) -> str:
    """Our errors speak for themselves. Any other gets its class, and the last line of the user's that led to it."""
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    message = "\n".join([str(error), *getattr(error, "__notes__", ())])
    if isinstance(error, TailraceError):
        return message
    return f"{_users_line(error.__traceback__)}{type(error).__name__}: {message}"


def _users_line(trace: TracebackType | None) -> str:
    import sysconfig

    libraries = (_OURS, *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib", "scripts")))
    place = ""
    while trace:
        file = trace.tb_frame.f_code.co_filename
        if os.path.isabs(file) and not file.startswith(libraries):
            place = f"{os.path.basename(file)}:{trace.tb_lineno}: "
        trace = trace.tb_next
    return place
