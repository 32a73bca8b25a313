import pytest

from outlane_connectors.formats import text
from tests.support.registry import SchemaRegistry


@pytest.fixture
def registry():
    with SchemaRegistry() as server:
        yield server


@pytest.fixture(params=[7, text.BLOCK], ids=["small blocks", "one block"])
def _any_block_size(request, monkeypatch):
    monkeypatch.setattr(text, "BLOCK", request.param)
