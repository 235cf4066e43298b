import contextlib
import os
import pty
import re
import subprocess
import sys

from tailrace.report.progress import Lines

WATCHED = """
import time
from contextlib import closing
from tailrace.report.progress import progress_display

with closing(progress_display(str)) as display:
    display.stage_started("[bold]nightly", "loop")
    display.round_started("[bold]nightly", 7)
    display.stage_advanced("[bold]nightly", 0.5)
    input()
    print("a result")
"""


def test_a_terminal_gets_a_live_line_and_results_stay_on_standard_output():
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": theirs}
    with subprocess.Popen([sys.executable, "-c", WATCHED], env=environment, **pipes) as process:
        os.close(theirs)
        screen = b""
        with contextlib.suppress(OSError):
            while not re.search(rb"\d\.\d s", screen):
                screen += os.read(ours, 4096)
        assert process.communicate(b"\n")[0] == b"a result\n"
    os.close(ours)
    text = re.sub(r"\x1b\[[\d;?]*\w", "", screen.decode(errors="replace"))
    assert re.search(r"\[bold\]nightly round 7: loop +━.* \d+\.\d s", text)


def test_a_log_gets_plain_lines_but_not_one_for_every_round(capsys):
    lines = Lines(str)
    for number in range(1, 100):
        lines.stage_started("nightly", "loop")
        lines.round_started("nightly", number)
        lines.stage_finished("nightly", "loop", 5, 0.01)
    lines.stage_finished("nightly", "loop", 1200, 2.34)
    assert capsys.readouterr() == (
        "",
        "[nightly] loop\n[nightly] round 1\n[nightly] loop took 2.3 s and gave 1,200 rows\n",
    )
