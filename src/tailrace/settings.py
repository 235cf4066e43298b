"""A run's settings: Tailrace's own keys, and any that a job, Spark or Hadoop reads."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tailrace.errors import UsageError, listing, suggestion

ENGINES = ("local", "spark")
CHECK_LEVELS = ("none", "valid", "strict")
HIDDEN = "********"

KEYS = {
    "tailrace.engine": "`local` (the default) or `spark`",
    "tailrace.memory": "Memory for the engine, such as `4GB`; by default 60% of the machine's",
    "tailrace.threads": "Threads for the engine; by default one a core",
    "tailrace.scratch": "The folder for spilled data; by default the system's temporary folder",
    "tailrace.checks": "The strictest checks that run: `none`, `valid` or `strict` (the default)",
    "tailrace.trap": "A trap for every source and step that has none",
    "tailrace.files": "Side files, separated by commas; `path#name` renames one",
    "tailrace.archives": "Side archives, which are unpacked; written as `tailrace.files` is",
    "tailrace.verbose": "`true` shows the engine's own log",
    "tailrace.spark.small": "Spark's driver itself reads inputs up to this size: `1MB` by default, `0` for none",
}

_SIZE = re.compile(r"(\d+(?:\.\d+)?) *([kmgt]?)i?b?", re.IGNORECASE)
_SECRET_KEY = re.compile(
    r"secret|passw(or)?d|passphrase|credential|authorization|token(?!s|iz|is)|(?<![a-z])(pwd|pass|sas)(?![a-z])"
    r"|(access|account|api|private|encryption|signing|license|ssl|sse)[._-]?key",
    re.IGNORECASE,
)
# In an address: the password before its host, and parameters such as `;token=...`.
_SECRET_IN_VALUE = re.compile(
    r"://[^/:@\s]*:([^/\s]+)@|(?:secret|passw(?:or)?d|pwd|token|sig|key)=([^;&,\s]+)", re.IGNORECASE
)
_SHORTEST_SECRET = 4  # hiding "1" wherever it occurs would garble a message, and give the secret away
_TELLING_START = 8


class SideFile(NamedTuple):
    """A file that a job's code opens by `name`, wherever that code runs."""

    path: str  # a URI
    name: str
    archive: bool


class Settings(Mapping[str, str]):
    """Text values by key. Any key may be set, but a `tailrace.*` key must be one of ours."""

    def __init__(self, values: Mapping[str, object] | None = None) -> None:
        self._values = {key: _as_text(value) for key, value in (values or {}).items()}
        for key in self._values:
            if key.lower().startswith("tailrace.") and key not in KEYS:
                raise UsageError(f'no setting "{key}".{suggestion(key, KEYS)} Settings: {listing(KEYS)}')
        # Reading a value checks it, and a wrong one should show before any work starts.
        _ = self.engine, self.memory, self.threads, self.checks, self.verbose, self.side_files

    def __getitem__(self, key: str) -> str:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __or__(self, later: Mapping[str, object]) -> Settings:
        return Settings({**self, **later})

    def __repr__(self) -> str:
        return f"Settings({self.shown()})"

    @property
    def engine(self) -> str:
        return self._choice("tailrace.engine", ENGINES, "spark" if "spark.remote" in self else "local")

    @property
    def memory(self) -> int:
        """Bytes that the engine may use."""
        return self.size("tailrace.memory", int(0.6 * os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")))

    @property
    def threads(self) -> int:
        text = self.get("tailrace.threads", str(os.cpu_count() or 1))
        if not text.isdecimal() or int(text) < 1:
            raise UsageError(f'tailrace.threads is "{text}"; write a whole number from 1')
        return int(text)

    @property
    def scratch(self) -> str:
        import tempfile

        return self.get("tailrace.scratch") or tempfile.gettempdir()

    @property
    def checks(self) -> str:
        return self._choice("tailrace.checks", CHECK_LEVELS, "strict")

    @property
    def verbose(self) -> bool:
        return self._choice("tailrace.verbose", ("true", "false"), "false") == "true"

    @property
    def side_files(self) -> list[SideFile]:
        found: dict[str, SideFile] = {}
        for key in ("tailrace.files", "tailrace.archives"):
            for entry in filter(None, map(str.strip, self.get(key, "").split(","))):
                path, _, alias = entry.partition("#")
                uri = path if ":/" in path else f"file://{os.path.abspath(path)}"  # local whatever -fs says
                file = SideFile(uri, alias or os.path.basename(path.rstrip("/")), key == "tailrace.archives")
                if "/" in file.name or file.name in ("", ".", ".."):
                    raise UsageError(f'the side file "{entry}" needs a plain name, as in path#name')
                if found.setdefault(file.name, file) != file:
                    raise UsageError(f'two side files are called "{file.name}"; rename one, as in path#name')
        return list(found.values())

    def size(self, key: str, default: int) -> int:
        """A setting such as `512MB`, in bytes."""
        if key not in self:
            return default
        size = _SIZE.fullmatch(self[key].strip())
        if not size:
            raise UsageError(f'{key} is "{self[key]}"; write a size such as 512MB or 4GB')
        return int(float(size[1]) * 1024 ** " kmgt".index(size[2].lower() or " "))

    def shown(self) -> dict[str, str]:
        """The keys and values, fit to print."""
        return {key: HIDDEN if _is_secret(key, value) else self.redact(value) for key, value in self.items()}

    def redact(self, text: str) -> str:
        """Hide every secret of these settings that occurs in a text."""
        secrets = {value for key, value in self.items() if _is_secret(key, value)}
        secrets.update(found[1] or found[2] for value in self.values() for found in _SECRET_IN_VALUE.finditer(value))
        for secret in list(secrets):  # as Python, SQL and JSON would quote it
            secrets.update((repr(secret)[1:-1], secret.replace("'", "''"), secret.replace('"', '\\"')))
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, HIDDEN)
            if len(secret) > _TELLING_START:  # a message may have cut it short
                text = re.sub(re.escape(secret[:_TELLING_START]) + r"\S*?(?=\.\.\.|…)", HIDDEN, text)
        return text

    def _choice(self, key: str, choices: tuple[str, ...], default: str) -> str:
        value = self.get(key, default)
        if value.lower() not in choices:
            raise UsageError(f'{key} is "{value}".{suggestion(value, choices)} Choose from {listing(choices)}')
        return value.lower()


def _is_secret(key: str, value: str) -> bool:
    return value.lower() not in ("true", "false") and bool(_SECRET_KEY.search(key))


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
