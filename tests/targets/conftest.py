import warnings
from functools import cache

import pytest
from targets.support import varied_program

import rushlight
from rushlight.errors import Note


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The folder of the varied model, named net, for a target. It is shared between tests."""

    @cache
    def folder_for(target, embed_weights=False):
        folder = tmp_path_factory.mktemp(f"{target} é, ")
        with warnings.catch_warnings(action="ignore", category=Note):
            rushlight.build(varied_program(), out=folder, name="net", target=target, embed_weights=embed_weights)
        return folder

    return folder_for
