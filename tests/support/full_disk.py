"""A store in this process that can be read and not written."""

import duckdb

from agentsd.store.database import Database
from agentsd.store.journal import Journal


def fill_disk(patch):
    def refuse(*_):
        raise duckdb.IOException("No space left on device")

    patch.setattr(Journal, "commit", refuse)
    patch.setattr(Journal, "_empty_inbox", refuse)
    patch.setattr(Database, "transaction", refuse)
