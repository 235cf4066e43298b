"""Small flows over files of one number a line."""

from pathlib import Path

import tailrace as tr

NUMBERS = tr.Delimited({"n": int})


def plant(path, *values):
    Path(path).write_text("".join(f"{value}\n" for value in ["n", *values]))


def copy(name, source, output, **options):
    return tr.Flow(name, tr.read(source, NUMBERS).write(output, NUMBERS), **options)


def ran(statistics):
    """The flows that ran, each with its reason."""
    return {flow.name: flow.reason for flow in statistics.flows if flow.status in ("ran", "would run")}


def statuses(statistics):
    return {flow.name: flow.status for flow in statistics.flows}


def logging_to(log):
    """A row function that counts its calls in a file, wherever it runs."""
    log = str(Path(log).absolute())

    def note(row):
        with open(log, "a") as file:
            file.write(".")
        return row

    return note


def failing_while(flag):
    flag = Path(flag).absolute()

    def check(row):
        if flag.exists():
            raise ValueError("not now")
        return row

    return check
