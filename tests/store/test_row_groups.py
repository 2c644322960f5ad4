from contextlib import closing

from agentsd.contracts.events import LOG
from agentsd.store.database import Database
from agentsd.store.folder import StateFolder


def test_checkpoints_merge_small_row_groups_but_never_into_a_large_one(tmp_path):
    for count in (*[10] * 10, 30_000, 30_000):
        with closing(Database(StateFolder(tmp_path))) as db:
            db.append([(0.0, None, None, None, LOG, None, "{}", None)] * count)
    with closing(Database(StateFolder(tmp_path))) as db:
        sizes = db.rows(
            "SELECT sum(count) FROM pragma_storage_info('events') WHERE column_path = '[0]' GROUP BY row_group_id"
        )
    assert sum(size for (size,) in sizes) == 60_100
    assert max(sizes) == (16_384,) and len(sizes) < 10
