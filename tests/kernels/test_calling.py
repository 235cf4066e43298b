import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tailrace import kernels
from tailrace.kernels.declaring import helper, kernel


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "chosen"))


@helper
def cell(table, row, column):
    return table[row, column]


@kernel
def weigh(table, weight, negated, sums):
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            sums[row] += cell(table, row, column) * (-weight if negated else weight)
    return table.shape[0], -table.shape[1]


@kernel
def top_bits(word, step):
    total = 0
    for shift in range(62, 64, step):
        total += np.int64(word >> np.uint64(shift))
    return total


def test_arrays_of_any_layout_and_numbers_arrive_and_results_return():
    table = np.arange(12, dtype=np.int32).reshape(3, 4)
    for view, negated in [(table, False), (table.T, True), (table[::-1, ::2], False), (table[:0], True)]:
        sums = np.zeros(len(view))
        assert weigh(view, 0.5, negated, sums) == (view.shape[0], -view.shape[1])
        assert sums.tolist() == (view.sum(axis=1) * (-0.5 if negated else 0.5)).tolist()


def test_a_failing_kernel_raises_and_so_does_an_argument_of_another_kind():
    assert top_bits(np.uint64(2**64 - 1), np.int32(1)) == 4
    with pytest.raises(AssertionError, match="top_bits raised"):
        top_bits(np.uint64(1), 0)
    with pytest.raises(TypeError, match="arrays and numbers"):
        top_bits([1], 1)


def test_a_kernel_that_cannot_be_kept_runs_and_says_what_to_set(tmp_path):
    (tmp_path / "chosen").touch()
    count = "import numpy; from tailrace.kernels.edges import totals; print(totals(2, numpy.int32([1, 1]), None))"
    done = subprocess.run([sys.executable, "-c", count], capture_output=True, text=True)
    assert done.stdout == "[0 2]\n"
    assert "set NUMBA_CACHE_DIR" in done.stderr


def test_code_is_kept_until_it_is_damaged_or_its_source_changes_even_if_its_folder_cannot_be_written(tmp_path):
    copy = shutil.copytree(
        Path(kernels.__file__).parent, tmp_path / "tailrace/kernels", ignore=lambda *_: ["__pycache__"]
    )
    (copy / "__pycache__").touch()  # in the way of the folder, even for root
    (tmp_path / "tailrace/__init__.py").touch()
    (tmp_path / "count.py").write_text(
        "import sys, numpy; from tailrace.kernels.edges import totals\n"
        "print(totals(2, numpy.int32([1, 1]), None), 'numba' in sys.modules)"
    )
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": ""}

    def run():
        done = subprocess.run([sys.executable, tmp_path / "count.py"], capture_output=True, text=True, env=environment)
        return done.stdout, "compiling kernels" in done.stderr

    assert [run(), run()] == [("[0 2] True\n", True), ("[0 2] False\n", False)]
    [kept] = (tmp_path / "cache/tailrace").iterdir()
    kept.write_bytes(kept.read_bytes()[:-100])
    assert [run(), run()] == [("[0 2] True\n", True), ("[0 2] False\n", False)]
    (copy / "edges.py").write_text((copy / "edges.py").read_text().replace("low[code] += 1", "low[code] += 2"))
    assert run() == ("[0 4] True\n", True)
