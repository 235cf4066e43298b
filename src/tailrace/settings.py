"""A run's settings: Tailrace's own keys, and any that a job, Spark or Hadoop reads."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator, Mapping

from tailrace.errors import UsageError, listing, suggestion

CHECK_LEVELS = ("none", "valid", "strict")

KEYS = {
    "tailrace.engine": "`local` (the default) or `spark`",
    "tailrace.memory": "Memory for the engine, such as `4GB`; by default 60% of the machine's",
    "tailrace.threads": "Threads for the engine; by default one a core",
    "tailrace.scratch": "The folder for spilled data; by default the system's temporary folder",
    "tailrace.checks": "The strictest checks that run: `none`, `valid` or `strict` (the default)",
    "tailrace.trap": "A trap for every source and step that has none",
}

_SIZE = re.compile(r"(\d+(?:\.\d+)?) *([kmgt]?)i?b?", re.IGNORECASE)


class Settings(Mapping[str, str]):
    """Text values by key. Any key may be set, but a `tailrace.*` key must be one of ours."""

    def __init__(self, values: Mapping[str, object] | None = None) -> None:
        self._values = {key: _as_text(value) for key, value in (values or {}).items()}
        for key in self._values:
            if key.startswith("tailrace.") and key not in KEYS:
                raise UsageError(f'no setting "{key}".{suggestion(key, KEYS)} Settings: {listing(KEYS)}')

    def __getitem__(self, key: str) -> str:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __or__(self, later: Mapping[str, object]) -> Settings:
        return Settings({**self, **later})

    @property
    def memory(self) -> int:
        """Bytes that the engine may use."""
        if "tailrace.memory" not in self:
            return int(0.6 * os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
        size = _SIZE.fullmatch(self["tailrace.memory"].strip())
        if not size:
            raise UsageError(f'tailrace.memory is "{self["tailrace.memory"]}"; write a size such as 512MB or 4GB')
        return int(float(size[1]) * 1024 ** " kmgt".index(size[2].lower() or " "))

    @property
    def threads(self) -> int:
        text = self.get("tailrace.threads", str(os.cpu_count() or 1))
        if not text.isdecimal() or int(text) < 1:
            raise UsageError(f'tailrace.threads is "{text}"; write a whole number from 1')
        return int(text)

    @property
    def scratch(self) -> str:
        return self.get("tailrace.scratch") or tempfile.gettempdir()

    @property
    def checks(self) -> str:
        level = self.get("tailrace.checks", "strict").lower()
        if level not in CHECK_LEVELS:
            raise UsageError(f'tailrace.checks is "{level}"; choose from {listing(CHECK_LEVELS)}')
        return level


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
