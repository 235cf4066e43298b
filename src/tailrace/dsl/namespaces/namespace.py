"""What the namespaces share."""

from typing import TYPE_CHECKING

from tailrace.errors import listing, suggestion


class Namespace:
    """Methods for one kind of value. A name from another library gets the nearest of ours, and the list."""

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            known = [each for each in dir(type(self)) if not each.startswith("_")]
            raise AttributeError(f'no method "{name}".{suggestion(name, known)} Methods: {listing(known)}')
