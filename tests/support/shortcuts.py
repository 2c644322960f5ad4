"""Work that would be the same in a thousand tests is done once. `pytest --cold` does it each time."""

import functools
import ssl

import certifi
import pytest

from agentsd.store import database
from tests.support import forking


def take(config):
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    patch.setattr(forking, "enabled", True)
    _copy_blank_stores(patch)
    _read_certificates_once(patch)


def _copy_blank_stores(patch):
    """The first store that this process makes is made in earnest, as is that of each command."""
    create, blank = database._create, []

    def copy(path):
        if blank:
            path.with_suffix(".new").write_bytes(blank[0])
            path.with_suffix(".new").rename(path)
        else:
            create(path)
            blank.append(path.read_bytes())

    patch.setattr(database, "_create", copy)


def _read_certificates_once(patch):
    """Each HTTP client would parse the machine's whole bundle. A test's own certificates are still read anew."""
    create, bundles = ssl.create_default_context, {certifi.where(), ssl.get_default_verify_paths().cafile} - {None}
    shared = functools.cache(create)

    def context(*arguments, **options):
        return (shared if options.get("cafile") in bundles else create)(*arguments, **options)

    patch.setattr(ssl, "create_default_context", context)
