"""Runs the examples in the README and the manual: each page in order, in one namespace, in an empty folder.

- A `python` block runs, and so does an `sh` block. A `text` block right after one is its standard output.
- In a `console` block each `$ ` line runs, and what follows it is its output, with or without standard error.
  A command must succeed, unless the output shown has a line that starts with `error:`.
- In expected output, `...` stands for anything, and runs of white space are alike.
- A block with `title="name"` is saved under that name, for later blocks to use.
- A block is left out if the line above it is `<!-- not run -->`, or if it installs, downloads or needs a cluster.
"""

import contextlib
import doctest
import io
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parent.parent
FENCE = re.compile(
    r"^(?P<marked> *<!-- not run -->\n+)?(?P<indent> *)```(?P<language>\w*)(?P<details>.*)\n"
    r"(?P<code>(?:.*\n)*?)(?P=indent)```\n?",
    re.MULTILINE,
)
NEEDS_THE_WORLD = re.compile(r"^(\$ )?(\S*/)?(pip|uv|git|make|curl|wget|spark-submit|python3? -m (pip|venv))\b", re.M)
SHELLS = ("sh", "bash", "console")


class Block(NamedTuple):
    line: int
    language: str
    code: str
    title: str | None
    expected: str | None


def blocks_of(text):
    fences = list(FENCE.finditer(text))
    for fence, following in zip(fences, [*fences[1:], None], strict=False):
        code, language = textwrap.dedent(fence["code"]), fence["language"]
        title = re.search(r'title="(.+?)"', fence["details"])
        if fence["marked"] or (language in SHELLS and NEEDS_THE_WORLD.search(code)):
            continue
        if title or language in ("python", *SHELLS):
            adjacent = following and not text[fence.end() : following.start()].strip()
            shown = adjacent and following["language"] == "text" and not following["details"]
            expected = textwrap.dedent(following["code"]) if shown else None
            yield Block(text.count("\n", 0, fence.start("code")), language, code, title and title[1], expected)


def pages():
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        if blocks := list(blocks_of(path.read_text(encoding="utf-8"))):
            on_spark = any(re.search(r"""["' =]spark["'\s]|Spark(Engine|Session)""", block.code) for block in blocks)
            yield pytest.param(path, blocks, id=str(path.relative_to(ROOT)), marks=[pytest.mark.spark] * on_spark)


def matches(expected, actual):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(expected, actual, flags)


def run_python(page, block, namespace):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(compile("\n" * block.line + block.code, str(page), "exec"), namespace)
    return output.getvalue()


def run_shell(command, expected):
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", command], capture_output=True, text=True, timeout=600)
    should_fail = bool(re.search(r"^error:", expected or "", re.MULTILINE))
    assert bool(done.returncode) == should_fail, f"{command}\nexited with {done.returncode}\n{done.stderr}"
    views = (done.stdout, done.stderr + done.stdout, done.stdout + done.stderr)
    assert not expected or any(matches(expected, view) for view in views), (
        f"{command}\nThe page shows:\n{expected}\nStandard output:\n{done.stdout}\nStandard error:\n{done.stderr}"
    )


def run_block(page, block, namespace):
    if block.title:
        Path(block.title).parent.mkdir(parents=True, exist_ok=True)
        Path(block.title).write_text(block.code, encoding="utf-8")
    elif block.language == "python":
        printed = run_python(page, block, namespace)
        assert block.expected is None or matches(block.expected, printed), (
            f"{page.name}:{block.line} shows:\n{block.expected}\nbut it prints:\n{printed}"
        )
    elif block.language == "console":
        for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.code, re.MULTILINE):
            run_shell(command, shown.strip())
    else:
        run_shell(block.code, block.expected)


@pytest.mark.parametrize(("page", "blocks"), list(pages()))
def test_examples(page, blocks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.delenv("PYSPARK_GATEWAY_PORT", raising=False)
    namespace = {"__name__": "__example__"}
    for block in blocks:
        run_block(page, block, namespace)


@pytest.mark.parametrize(
    "text", ["```python\nprint(1)\n```\n\n```text\n2\n```\n", "```console\n$ echo 1\n2\n```\n", "```sh\nfalse\n```\n"]
)
def test_a_wrong_example_is_noticed(text):
    [block] = blocks_of(text)
    with pytest.raises(AssertionError):
        run_block(Path("page.md"), block, {})
