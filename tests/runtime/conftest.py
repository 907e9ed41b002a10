import pytest
from released.support import unpacked


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """A runtime and model files that the release made."""
    return unpacked(tmp_path_factory.mktemp("released"))
