"""The commands that show a job without running it."""

from collections.abc import Sequence

from tailrace.cli.invocation import read_invocation
from tailrace.cli.options import Options, in_effect
from tailrace.cli.terminal import Terminal

_DESCRIBE_OPTIONS: Options = {"--json": {"action": "store_true", "help": "print only the sinks' fields, as JSON"}}
_DRAW_OPTIONS: Options = {
    "-o": {"metavar": "FILE", "help": "where to put it: .svg, .png, .dot, or .mmd for Mermaid (default: JOB.svg)"},
    "--physical": {"action": "store_true", "help": "draw the stages that the engine would run"},
}


def describe(words: Sequence[str], terminal: Terminal) -> None:
    invocation = read_invocation("describe", _DESCRIBE_OPTIONS, words, terminal)
    with in_effect(invocation.settings):
        from tailrace.report.describe import describe

        print(terminal.redact(describe(invocation.build(terminal), json=bool(invocation.options.json))))


def explain(words: Sequence[str], terminal: Terminal) -> None:
    invocation = read_invocation("explain", {}, words, terminal)
    with in_effect(invocation.settings):
        from tailrace.report.describe import explain

        print(terminal.redact(explain(invocation.build(terminal))))


def draw(words: Sequence[str], terminal: Terminal) -> None:
    invocation = read_invocation("draw", _DRAW_OPTIONS, words, terminal)
    path = invocation.options.o or f"{invocation.job.name}.svg"
    with in_effect(invocation.settings):
        from tailrace.report.draw import draw

        draw(invocation.build(terminal), path, physical=bool(invocation.options.physical), redact=terminal.redact)
    terminal.say(f"Wrote {path}")
