import codecs

import duckdb
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentsd.contracts.errors import InvalidInput
from agentsd.store import csv_tables, sql
from agentsd.store.file_query import answer
from agentsd.tools.builtin import tables_query
from tests.support.skills import one_skill

CLEAN = 'name,day,amount\n"Zoë, M",2024-03-15,1234.5\nAnn,2024-01-02,20\n'
ROWS = [{"name": "Zoë, M", "day": "2024-03-15", "amount": 1234.5}, {"name": "Ann", "day": "2024-01-02", "amount": 20}]
SAVED = {
    "BOM and CRLF": codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(),
    "tabs": "name\tday\tamount\nZoë, M\t2024-03-15\t1234.5\nAnn\t2024-01-02\t20\n".encode(),
    "German Excel": "sep=;\nname;day;amount\nZoë, M;2024-03-15;1.234,50\nAnn;2024-01-02;20\n".encode(),
    "title and empty rows": ("Sales,,\n,,\n" + CLEAN.replace("\nAnn", "\n\n,,\nAnn") + ",,\n").encode(),
    "empty column and spaces": 'name , day,amount,\n"Zoë, M",2024-03-15 ,"1,234.50",\n Ann,2024-01-02, 20,'.encode(),
}


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """Answers as the query's own process does, without starting one."""
    monkeypatch.chdir(tmp_path)

    def ask(content, query="FROM t", name="t.csv", room=10**6):
        (tmp_path / "0").write_bytes(content if isinstance(content, bytes) else content.encode())
        return answer({"files": [name], "query": query, "params": [], "limit": 100, "bytes": room})

    return ask


def test_a_wide_file_needs_little_memory(ask, monkeypatch):
    monkeypatch.setattr(sql, "MEMORY_LIMIT", "64MB")
    lines = [[f"c{number}" for number in range(90)], *[["7", "2024-03-15", "N/A"] * 30] * 2]
    [row] = ask("\n".join(map(",".join, lines)), "SELECT sum(c87) AS n, max(year(c88)) AS year FROM t")["rows"]
    assert row == {"n": 14, "year": 2024}


def test_a_file_with_too_many_columns_is_refused(ask, monkeypatch):
    with pytest.raises(InvalidInput, match=r"t\.csv cannot be read: it has 16,384 columns, and the most is 3,000"):
        ask(",".join(["a"] * 16_384))
    monkeypatch.setattr(csv_tables, "MAX_COLUMNS", 5)
    assert ask("a,a_,a,a,a_\n1,2,3,4,5")["rows"] == [{"a": 1, "a_": 2, "a__": 3, "a___": 4, "a____": 5}]


def test_cells_are_trimmed_and_blank_ones_are_null(ask):
    rows = ask('a,b,c\n"\t x y\xa0",\xa0,""\n" ",\t,\n"z\n", 1\t," "\n')["rows"]
    assert rows == [{"a": "x y", "b": None, "c": None}, {"a": "z\n", "b": 1, "c": None}]


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [("cp1252", "line 2 is not"), ("cp1250", "line 2 is not"), ("utf-16", "line 1 is not"), ("utf-16-le", "NUL bytes")],
)
def test_another_encoding_is_refused_and_never_guessed(ask, encoding, cause):
    text = {"cp1252": CLEAN, "cp1250": "city\nŁódź\n"}.get(encoding, "city\nOslo\n")
    with pytest.raises(InvalidInput, match=f"t.csv cannot be read: .*{cause}.*save it as UTF-8"):
        ask(text.encode(encoding))


@pytest.mark.parametrize("way", SAVED)
def test_a_csv_file_reads_the_same_however_it_was_saved(ask, way):
    assert ask(SAVED[way])["rows"] == ROWS


def test_what_is_ambiguous_stays_text_and_is_pointed_out(ask):
    result = ask("day;sum;zip;id;n\n01/02/2024;1.234;01234;12345678901234567890;N/A\n03/04/2024;5;2;1;7\n")
    assert list(result["rows"][0].values()) == ["01/02/2024", "1.234", "01234", "12345678901234567890", None]
    assert [note.split()[3] for note in result["notes"]] == ["day", "sum", "zip", "id"]
    assert ask('a, b\n1, "x, y"\n2\n')["rows"] == [{"a": 1, "b": "x, y"}, {"a": 2, "b": None}]
    assert "looks like a total" in ask(CLEAN + "Total,,1254.5\n")["notes"][0]
    assert ask('\ufeff[{"day": "01-02-2024"}]', name="t.json")["rows"] == [{"day": "01-02-2024"}]


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text('ab,;"\n\t|é', max_size=8).map("x{}x".format), min_size=1, max_size=5))
def test_quoted_text_comes_back_whole(ask, texts):
    content = "n,text\n" + "".join('1,"{}"\n'.format(text.replace('"', '""')) for text in texts)
    assert [row["text"] for row in ask(content)["rows"]] == texts


@pytest.mark.parametrize(
    ("content", "query", "cause"),
    [
        ("a,b\n1,2\n1,2\n1,2,3\n", "FROM t", "t.csv cannot be read: line 4 has 3 cells"),
        ('a,b\n1,5" pipe\n2,"open\n3,x\n', "FROM t", "line 3 has a quote that is not closed"),
        ("", "FROM t", "t.csv cannot be read: it is empty"),
        (CLEAN, "FROM other", 'The tables are: "t"'),
        (CLEAN, "FROM read_text('beside')", "no file and no network"),
        (CLEAN, "FROM glob('*')", "no file and no network"),
        (CLEAN, "COPY t TO '0'", "one SELECT"),
        (CLEAN, "SELECT 1; SELECT 2", "one SELECT"),
    ],
)
def test_a_refusal_names_its_cause(ask, tmp_path, content, query, cause):
    (tmp_path / "beside").write_text("private")
    with pytest.raises(InvalidInput, match=cause):
        ask(content, query)


def test_a_result_is_cut_to_its_limits(ask):
    for query, room, rows in (("FROM range(500)", 10**6, 100), ("SELECT repeat('x', 50) AS x FROM t", 100, 1)):
        result = ask(CLEAN, query, room=room)
        assert (len(result["rows"]), result["truncated"]) == (rows, True)
    with pytest.raises(InvalidInput, match="the first row is too large"):
        ask(CLEAN, room=10)


async def test_an_agent_joins_only_the_files_that_it_is_granted(project, monkeypatch):
    project.write("data/Sales 2024.csv", CLEAN)
    project.write("data/teams.jsonl", '{"name": "Ann", "team": 1}\n')
    project.write("hr.csv", CLEAN)
    project.write("data/.env.csv", CLEAN)
    (project.root / "data/link.csv").symlink_to("../hr.csv")
    duckdb.sql("SELECT 1 AS team, 'red' AS colour").write_parquet(str(project.root / "data/colours.parquet"))
    manifests = one_skill(
        """q: {tool: sql.query, with: {query: "{{ inputs.query }}", files: "{{ inputs.files }}", params: [5]}}""",
        skill="inputs: {query: string, files: array}\noutput: '{{ steps.q.rows }}'",
        agent="workspace: .",
        grants="[{allow: sql.query, where: {files: 'data/**'}}]",
    )
    async with project.applied(manifests) as platform:

        def run(query, *files):
            return platform.run("a", skill="s", inputs={"query": query, "files": files})

        query = "SELECT name, colour FROM sales_2024 NATURAL JOIN 'data/teams.jsonl' NATURAL JOIN colours"
        joined = await run(
            f"{query} WHERE amount > $1", "data/Sales 2024.csv", "data/teams.jsonl", "data/colours.parquet"
        )
        assert joined.output == [{"name": "Ann", "colour": "red"}], joined.error
        for path, cause in {
            "data/../hr.csv": "denied",
            "data/link.csv": "denied",
            "data/.env.csv": "protected",
            "data/none.csv": "data/none.csv: No such file",
        }.items():
            assert cause in (await run("SELECT $1", "data/teams.jsonl", path)).error
        assert "memory" in (await run("SELECT repeat('x', 700000000::BIGINT * $1)", "data/colours.parquet")).error
        monkeypatch.setattr(tables_query, "MAX_SECONDS", 0.5)
        assert "timed out" in (await run("SELECT sum(range + $1) FROM range(10000000000000)", "data/teams.jsonl")).error
