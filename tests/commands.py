"""Running the `tailrace` command in the tests' own process, which shares one Spark with the other tests."""

import contextlib
import io
import shlex
import sys
from typing import NamedTuple
from unittest import mock

from tailrace.cli.main import command_status


class Done(NamedTuple):
    status: int
    out: str
    err: str


def tailrace(line, *more):
    """Carry out a command line, to which `more` adds words as they are."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), mock.patch.object(sys, "path", [*sys.path]):
        try:
            status = command_status([*shlex.split(line), *map(str, more)])
        except SystemExit as exit:
            status = exit.code
    return Done(status, out.getvalue(), err.getvalue())


def succeeds(line, *more):
    done = tailrace(line, *more)
    assert done.status == 0, done.err
    return done
