"""Both engines give the same value, or the same failure, for every row of the table and for random expressions."""

import os

import pytest

from tailrace.plan.functions import lenient
from tailrace.plan.functions.catalog import SUBJECTS
from tests.expressions.awkward import Generator, disagreements

pytestmark = pytest.mark.spark

BATCH = 50
EXPRESSIONS = int(os.environ.get("TAILRACE_RANDOM_EXPRESSIONS", 100))


@pytest.mark.parametrize("subject", SUBJECTS)
def test_each_row_of_the_table(subject):
    generator = Generator(subject)
    calls = [generator.call_of(row, constants=0) for row in SUBJECTS[subject] if row.name != "lenient"]
    assert disagreements([*calls, lenient(calls[-1])], generator.rows, compiled=True) == []


@pytest.mark.parametrize("first", range(0, EXPRESSIONS, 2 * BATCH))
def test_random_expressions(first):
    generator, found = Generator(first), []
    for ansi in (True, False):
        expressions = [generator.expression() for _ in range(BATCH)]
        found += disagreements(expressions, generator.rows, ansi=ansi, compiled=first % 2000 == 1000)
    assert found == []
