"""Work that would be the same in a thousand tests is done once. `pytest --cold` does it each time."""

import functools
import ssl
import sys

import certifi
import jinja2

from agentsd.models import local
from agentsd.store import database
from tests.support import forking


def take():
    forking.enabled = sys.platform == "linux"
    local._open = functools.cache(local._open)  # an embedding model's weights
    _copy_blank_stores()
    _read_certificates_once()
    _compile_pages_once()


def _copy_blank_stores():
    """The first store that this process makes is made in earnest."""
    create, blank = database._create, []

    def copy(path):
        if blank:
            path.with_suffix(".new").write_bytes(blank[0])
            path.with_suffix(".new").rename(path)
        else:
            create(path)
            blank.append(path.read_bytes())

    database._create = copy


def _read_certificates_once():
    """Each HTTP client would parse the machine's whole bundle. A test's own certificates are still read anew."""
    create, bundles = ssl.create_default_context, {certifi.where(), ssl.get_default_verify_paths().cafile} - {None}
    shared = functools.cache(create)

    def context(*arguments, **options):
        return (shared if options.get("cafile") in bundles else create)(*arguments, **options)

    ssl.create_default_context = context


def _compile_pages_once():
    """Each server would compile the dashboard's pages for itself. Manifests' templates have no file name."""
    compile_template, compiled = jinja2.Environment.compile, {}

    def compile_page(environment, source, name=None, filename=None, *more, **options):
        if filename is None or more or options:
            return compile_template(environment, source, name, filename, *more, **options)
        if (source, filename) not in compiled:
            compiled[source, filename] = compile_template(environment, source, name, filename)
        return compiled[source, filename]

    jinja2.Environment.compile = compile_page
