"""Whether a flow's outputs were made by this plan, code and parameters, from the inputs as they are now."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from typing import Any
from weakref import WeakKeyDictionary

from tailrace.frozen import frozen
from tailrace.plan import nodes as n
from tailrace.run.checkpoints import Leg
from tailrace.run.digest import ASPECTS, Digest
from tailrace.run.references import Doubt
from tailrace.schemes.output import Target
from tailrace.schemes.source import Source
from tailrace.settings import Settings
from tailrace.storage.commit import ADDING_MODES
from tailrace.storage.files import File, each_at, is_local, open_remote
from tailrace.storage.listing import list_files
from tailrace.storage.manifest import Existing
from tailrace.storage.place import Place

_READS_SETTINGS = frozenset({"tailrace.run.job.current_settings", "tailrace.run.side_files.side_file"})
_READS_FILES = "tailrace.dsl.sources.read"
_TAGS_ASKED = 20
_ROUNDS_FOR_SECRETS = 100_000

# The state of each cache's inputs when it was last seen empty.
_cached_from: WeakKeyDictionary[n.Cache, list[str]] = WeakKeyDictionary()


@frozen
class Fingerprint:
    """Hashes only, since a plan or a path may hold secrets. With `doubt` there are none, and the flow runs."""

    hashes: Mapping[str, str] = field(default_factory=dict)
    inputs: Sequence[tuple[str, str]] = ()  # each source's label and the hash of its files' states
    doubt: str | None = None

    @classmethod
    def of(cls, leg: Leg, settings: Settings) -> Fingerprint:
        targets = [replace(target, path="", location="", mode=None) for target in leg.targets]  # these change no row
        try:
            digest = Digest((leg.origins, targets, settings.checks))
        except Doubt as doubt:
            return cls(doubt=str(doubt))
        if _READS_FILES in digest.library_names:
            return cls(doubt="it opens sources while it runs")
        hashes = digest.hashes()
        if _READS_SETTINGS & digest.library_names:
            side = [_state_of(list_files(file.path)) for file in settings.side_files]
            hashes["parameters"] = _hash([_with_settings(hashes["parameters"], settings), side])
        states = {source: _state_of(source.files()) for source in digest.sources}
        if _holds_outdated_rows(leg, states):
            return cls(doubt="it uses cached rows that may be older than its inputs")
        return cls(hashes, [(source.label, state) for source, state in states.items()])

    @property
    def record(self) -> dict[str, Any] | None:
        """What manifests store."""
        return None if self.doubt else {**self.hashes, "inputs": [state for _, state in self.inputs]}

    def difference(self, recorded: Mapping[str, Any]) -> str | None:
        for aspect in ASPECTS:
            if recorded.get(aspect) != self.hashes[aspect]:
                return f"its {aspect} changed"
        changed = [label for label, state in self.inputs if state not in recorded.get("inputs", ())]
        return f"input {changed[0]} changed" if changed else None


def reason_to_run(targets: Sequence[Target], traps: Iterable[str], fingerprint: Fingerprint) -> str | None:
    """Why these outputs are not up to date, or None if they are."""
    trap_places = {place.path: place for place in map(Place.of, traps)}
    for target in targets:
        existing = Existing.at(Place.of(target.location))
        manifest = existing.manifest
        if existing.unfinished:
            return f"output {target.path} is unfinished"
        if existing.is_vacant:
            return f"output {target.path} is missing"
        if manifest is None:
            return f"output {target.path} was not written by Tailrace"
        if not existing.is_intact or (existing.foreign and target.mode not in ADDING_MODES):
            return f"output {target.path} changed"
        if fingerprint.doubt:
            return fingerprint.doubt
        if manifest.fingerprint is None:
            return f"nothing records how {target.path} was made"
        if difference := fingerprint.difference(manifest.fingerprint):
            return difference
        for path in manifest.traps:
            trap = Existing.at(trap_places[path]) if path in trap_places else None
            if not (trap and trap.manifest and trap.is_intact and trap.manifest.run == manifest.run):
                return f"the trap of {target.path} changed"
    return None


def _holds_outdated_rows(leg: Leg, states: Mapping[Source, str]) -> bool:
    outdated = False
    for cache in n.walk(*leg.origins):
        if isinstance(cache, n.Cache):
            sources = [node.source for node in n.walk(cache) if isinstance(node, n.Scan)]
            now = [states[source] for source in sources if isinstance(source, Source)]
            if not cache.held:
                _cached_from[cache] = now
            outdated |= _cached_from.get(cache, []) != now
    return outdated


def _with_settings(parameters: str, settings: Settings) -> bytes:
    """A secret may shape the rows, as a salt does. Its hash is stored beside them, so it is made slow to guess at."""
    rounds = 1 if settings.shown() == dict(settings) else _ROUNDS_FOR_SECRETS
    return hashlib.pbkdf2_hmac("sha256", ascii(sorted(settings.items())).encode(), parameters.encode(), rounds)


def _state_of(files: Sequence[File]) -> str:
    # A copy can keep a file's size and time, but not its time of change.
    changed = [os.stat(file.path).st_ctime_ns for file in files if is_local(file.path) and os.path.exists(file.path)]
    # A store's times are whole seconds, so the newest files may have been written again since, unseen.
    newest = max((file.modified for file in files), default=0)
    unsure = [file for file in files if file.modified == newest and not is_local(file.path) and not file.member]
    tags = each_at(unsure[0].path, _entity_tag, unsure[:_TAGS_ASKED]) if unsure else []
    return _hash([[(file.name, file.size, file.modified) for file in files], changed, tags])


def _entity_tag(file: File) -> bytes | None:
    with open_remote(file.path) as stream:
        return stream.metadata().get("ETag")  # type: ignore[no-any-return]


def _hash(values: Sequence[object]) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()
