"""Which of a file's columns fills each field of a sighting."""

import re
from collections.abc import Iterable

# The Darwin Core terms that can fill each field, the best first.
TERMS = {
    "id": ("gbifID", "id", "occurrenceID"),
    "diverProfileUrl": ("diverProfileUrl", "recordedByID"),
    "diverName": ("diverName", "recordedBy", "collector"),
    "eventDate": ("eventDate", "earliestDateCollected"),
    "waterBody": ("waterBody",),
    "country": ("countryCode", "country"),
    "locality": ("locality",),
    "verbatimLocality": ("verbatimLocality",),
    "latitude": ("decimalLatitude", "latitude"),
    "longitude": ("decimalLongitude", "longitude"),
    "url": ("url", "references", "source"),
    "scientificName": ("species", "scientificName"),
    "status": ("occurrenceStatus",),
}
NEEDED = {"scientificName", "country"}


def choose(available: Iterable[str]) -> dict[str, str]:
    """For each field that can be filled, the best of the available terms, as they spell it."""
    spellings = {folded(term): term for term in available}
    found = {name: [spellings[folded(t)] for t in terms if folded(t) in spellings] for name, terms in TERMS.items()}
    return {name: terms[0] for name, terms in found.items() if terms}


def folded(term: str) -> str:
    return re.sub(r"[\s_]", "", term).lower()
