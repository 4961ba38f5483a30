"""Lets the tests of one process share work that the libraries would repeat for each of them."""

import functools

import pytest
import sqlalchemy as sa
from streamlit.components.v2 import manifest_scanner


class CompiledStatements(dict):
    """SQLAlchemy's cache of compiled SQL. Its keys start with an engine's own dialect object."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


@pytest.fixture(scope="session", autouse=True)
def shared_caches():
    """Each desk has an engine of its own, and each `AppTest` scans all installed packages."""
    cache = {"compiled_cache": CompiledStatements()}
    scan = functools.cache(manifest_scanner.scan_component_manifests)
    with pytest.MonkeyPatch.context() as patch:
        create = functools.partial(sa.create_engine, execution_options=cache)
        patch.setattr(sa, "create_engine", create)
        patch.setattr(manifest_scanner, "scan_component_manifests", scan)
        yield
