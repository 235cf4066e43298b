import pytest

from tailrace.schemes.binary import layout


@pytest.fixture(params=["plain", "compiled"])
def kernels(request, monkeypatch):
    """Each way in which the kernels run."""
    monkeypatch.setattr(layout, "PLAIN_PYTHON_BYTES", float("inf") if request.param == "plain" else -1)
