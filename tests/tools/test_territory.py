from pathlib import PurePosixPath

from hypothesis import example, given
from hypothesis import strategies as st

from agentsd.tools.territory import Borders, Territory

_PATHS = st.lists(st.sampled_from(["a", "a.b", "a0", "b"]), min_size=1, max_size=3).map(lambda it: "/" + "/".join(it))


@given(st.lists(_PATHS, max_size=6), _PATHS)
@example(["/a", "/a/a"], "/a/b")
@example(["/a", "/a.b"], "/a/b")
def test_a_path_is_read_only_just_when_it_is_or_lies_in_a_source(sources, path):
    territory = Territory.within(Borders("/project/", "/state/", (), tuple(f"{it}/" for it in sources)))
    assert territory.read_only(path.upper()) == any(map(PurePosixPath(path).is_relative_to, sources))
