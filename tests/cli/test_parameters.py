import datetime
import enum
from decimal import Decimal
from pathlib import Path
from typing import Literal, NewType

import pytest

import tailrace as tr
from tailrace.cli.invocation import read_invocation
from tailrace.cli.options import RUN_OPTIONS
from tailrace.cli.terminal import Terminal
from tailrace.errors import UsageError


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


def every_kind(
    input: Path,
    day: datetime.date,
    at_least: int = 10,
    share: float | None = None,
    price: Decimal = Decimal(1),
    mode: Literal["fast", "exact"] = "fast",
    colour: Colour = Colour.RED,
    weights: bool = True,
    skip: list[int] | None = None,
    rounds=3,
):
    """Count things, 100% of them.

    Args:
        input: Where they
            are.
        at_least (int): Drop the rarest 5%.

    More prose.
    """


def arguments(function, *words):
    invocation = read_invocation("run", RUN_OPTIONS, words, Terminal(), tr.job(function))
    return invocation.command_line.bind(invocation.values)


def test_words_become_the_annotated_types():
    words = "in --at-least -3 2024-02-29 --share=.5 --price 1.10 --mode EXACT --colour blue --no-weights"
    assert arguments(every_kind, *f"{words} --skip 1 --skip 2 --rounds 4".split()).args == (
        *(Path("in"), datetime.date(2024, 2, 29), -3, 0.5, Decimal("1.10")),
        *("exact", Colour.BLUE, False, [1, 2], 4),
    )


def test_annotations_may_be_aliases_or_name_what_is_not_imported():
    type Mode = Literal["fast", "exact"]
    type Maybe[T] = T | None
    type Many[T] = list[T]
    Year = NewType("Year", int)

    def aliased[N: float](mode: Maybe[Mode], year: Year, share: N, skip: Many[int]) -> Unimported:  # noqa: F821
        pass

    def unreadable(day: Unimported):  # noqa: F821
        pass

    assert arguments(aliased, "EXACT", "2024", ".5", "1", "2").args == ("exact", 2024, 0.5, [1, 2])
    assert tr.table([], {"years": Many[Year]}).fields == tr.table([], {"years": list[int]}).fields
    with pytest.raises(UsageError, match=r'parameter "day" .* \'Unimported\' is not defined'):
        arguments(unreadable, "1")


def test_help_comes_from_the_signature_and_docstring(capsys):
    with pytest.raises(SystemExit):
        arguments(every_kind, "--help")
    text = " ".join(capsys.readouterr().out.split())
    for part in (
        "[OPTIONS] INPUT DAY Count things, 100% of them. More prose.",
        "INPUT Where they are.",
        "--at-least AT_LEAST Drop the rarest 5%. (default: 10)",
        "--mode fast|exact",
        "--engine NAME",
    ):
        assert part in text


def test_help_hides_secret_defaults(capsys):
    def load(db_password: str = "hunter22", url: str = "postgres://me:opensesame@db/x"): ...

    with pytest.raises(SystemExit):
        arguments(load, "--help")
    text = " ".join(capsys.readouterr().out.split())
    assert "(default: ********)" in text
    assert "(default: postgres://me:********@db/x)" in text


def test_a_list_takes_the_spare_words():
    def several(inputs: list[str], output: str): ...

    def starred(output: str, *inputs: int, flag: bool = False): ...

    assert arguments(several, "a", "b", "c").args == (["a", "b"], "c")
    assert arguments(starred, "a", "1", "--flag", "2").args == ("a", 1, 2)


def test_a_jobs_own_option_hides_the_drivers():
    def own(output: str, report: str = "weekly", force: bool = False): ...

    invocation = read_invocation("run", RUN_OPTIONS, ["o", "--report", "daily", "--force"], Terminal(), tr.job(own))
    assert invocation.values == {"output": "o", "report": "daily", "force": True}
    assert not invocation.options.report
    assert not invocation.options.force


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.toml", 'input = "file"\nat-least = 1\nrounds = 2\nweights = false\nskip = [7]'),
        ("p.json", '{"input": "file", "at_least": 1, "rounds": 2, "weights": false, "skip": [7]}'),
    ],
)
def test_the_command_line_beats_a_file_of_parameters(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    given = arguments(every_kind, "--params", str(tmp_path / name), "2024-01-01", "--rounds", "9").arguments
    assert [given[key] for key in ("input", "at_least", "rounds", "weights", "skip")] == [
        Path("file"),
        1,
        9,
        False,
        [7],
    ]
    given = arguments(every_kind, "--params", str(tmp_path / name), "typed", "2024-01-01").arguments
    assert given["input"] == Path("typed")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "missing INPUT and DAY"),
        ("a 2024-01-01 c", 'one argument too many: "c"'),
        ("a 01/02/2024", 'DAY is "01/02/2024"; write a date such as'),
        ("a 2024-01-01 --at-least ten", '--at-least is "ten"; write a whole number'),
        ("a 2024-01-01 --atleast 1", 'no option "--atleast". Did you mean "--at-least"?'),
        ("a 2024-01-01 --mode exat", 'Did you mean "exact"?'),
        ("a 2024-01-01 --params p.toml", 'p.toml: no parameter "round". Did you mean "rounds"?'),
    ],
)
def test_wrong_words(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text("round = 1")
    with pytest.raises(UsageError) as raised:
        arguments(every_kind, *words.split())
    assert message in str(raised.value)


def test_a_hook_may_name_only_what_it_can_be_given():
    with pytest.raises(tr.TailraceError, match=r'asks for "inptu".*Did you mean "input"'):
        tr.job(every_kind).after(lambda result, inptu: None)
