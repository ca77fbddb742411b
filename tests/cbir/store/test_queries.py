import numpy as np
import pytest

import cbir
from cbir.store.querying import filters


def revision(archive):
    return archive.status()["revision"]


@pytest.mark.parametrize(
    "query",
    [
        "MATCH (i:Image) SET i.label = 'x'",
        "CREATE (:Note)",
        "DROP INDEX cbir_image_path",
        "MATCH (i:Image) CALL (i) { DETACH DELETE i } IN TRANSACTIONS",
    ],
)
def test_cypher_is_read_only(filled, query):
    with pytest.raises(cbir.CypherError):
        filled.cypher(query)
    assert {image.label for image in filled.images()} == {"chest", "bone", "head"}


@pytest.mark.parametrize(
    "query",
    [
        "TERMINATE TRANSACTIONS 'neo4j-transaction-0'",
        "terminate/* why */transaction 'neo4j-transaction-0'",
        "SHOW TRANSACTIONS YIELD transactionId AS id WHERE false TERMINATE TRANSACTIONS id YIELD message RETURN 1",
        "T\\u0045RMINATE TRANSACTIONS 'neo4j-transaction-0'",
        "LOAD CSV FROM 'file:///none.csv' AS line RETURN line",
        "PROFILE LOAD // \n CSV WITH HEADERS FROM 'file:///none.csv' AS line RETURN line",
        "CYPHER runtime=slotted CALL () { L\\u004fAD CSV FROM 'file:///none.csv' AS line RETURN line } RETURN 1",
        "RETURN EXISTS { LOAD\u00a0CSV FROM 'file:///none.csv' AS line RETURN line } AS found",
        "CALL `dbms`.killConnections([])",
    ],
)
def test_a_read_only_query_ends_no_other_and_reads_no_file(filled, query):
    with pytest.raises(cbir.CypherError, match="is refused: Cypher is read-only"):
        filled.cypher(query)


@pytest.mark.parametrize(
    "query",
    [
        "RETURN 'LOAD CSV' AS a, \"TERMINATE TRANSACTIONS\" AS b",
        "RETURN 1 AS `LOAD CSV` // TERMINATE TRANSACTIONS",
        "/* LOAD CSV FROM 'x' AS y */ WITH 1 AS load, 2 AS profile RETURN load AS csv, profile",
        "PROFILE RETURN 'it\\'s LOAD CSV, Röntgen' AS text",
        "EXPLAIN RETURN 'load' AS text",
        "CALL dbms.components()",
    ],
)
def test_those_words_are_no_clause_elsewhere(filled, query):
    assert filled.cypher(query).columns


def test_a_value_too_long_for_its_index_is_named(filled):
    query = f"MATCH (i:Image) SET i.label = '{'x' * 9000}'"
    with pytest.raises(cbir.CypherError, match="`label` is too long"):
        filled.cypher(query, write=True)
    with pytest.raises(cbir.InputError, match=r"^A value of `label` is too long: [^x]*indexed[^x]*$"):
        filled._store.connection.rows(query)


def test_a_write_may_have_transactions_of_its_own(filled):
    query = "UNWIND range(1, 3) AS n CALL (n) { CREATE (x:Note) DELETE x } IN TRANSACTIONS RETURN n"
    assert len(filled.cypher(query, write=True)) == 3


def test_a_query_gives_its_plan_and_warnings(filled):
    rows = filled.cypher("MATCH (i:Imgae) RETURN i")
    assert (rows, rows.plan, ["Imgae" in hint for hint in rows.hints]) == ([], None, [True])
    assert filled.cypher("EXPLAIN MATCH (i:Image) RETURN i").plan["operatorType"].startswith("ProduceResults")


def test_a_write_raises_the_revision(filled):
    before = revision(filled)
    assert filled.cypher("CREATE (n:Note) DELETE n RETURN 1 AS one", write=True) == [{"one": 1}]
    assert revision(filled) > before


def test_errors_and_timeouts_are_ours(filled):
    with pytest.raises(cbir.CypherError, match="Invalid input"):
        filled.cypher("MATCH (")
    with pytest.raises(cbir.CypherError, match=r"stopped after 0\.2 seconds"):
        filled.cypher("MATCH (a:Region), (b:Region), (c:Region) RETURN sum(a.x * b.x * c.x)", timeout=0.2)
    with pytest.raises(cbir.InputError):
        filled.cypher("RETURN $x", {"x": object()})


def test_a_stream_can_be_left_early(filled):
    stream = filled.stream("UNWIND range(1, 2000000000) AS n RETURN n")
    assert (stream.columns, next(iter(stream))) == (["n"], {"n": 1})
    stream.close()


def test_rows_become_a_frame_and_a_graph(filled):
    image = filled.images()[0]
    rows = filled.cypher("MATCH p = (:Region {image: $id})-[:SON]->(r) RETURN p, r.area AS area", {"id": image.id})
    assert rows.to_dataframe().shape == (len(rows), 2)
    assert set(rows.to_networkx().edges()) == {(r.father, r.id) for r in filled.regions(image.id)[1:]}


@pytest.mark.parametrize(
    ("where", "wanted"),
    [
        ({"label": "bone"}, lambda i: i.label == "bone"),
        ({"label": ["bone", "head"], "split": "test"}, lambda i: i.label != "chest" and i.age >= 60),
        ({"age": (35, 45)}, lambda i: 35 <= i.age <= 45),
        ({"age": (None, 35)}, lambda i: i.age <= 35),
        ({"age": {"min": 60}}, lambda i: i.age >= 60),
        ({"age": range(35, 45)}, lambda i: 35 <= i.age < 45),
        ({"age": "40"}, lambda i: i.age == 40),
        ({"age": np.array([30, 65])}, lambda i: i.age in (30, 65)),
        ({"modality": None}, lambda i: i.label != "chest"),
        ({"label": "x' OR 1=1 //"}, lambda i: False),
        ({"label": []}, lambda i: False),
        ({"width": 10**20, "label": "\ud800"}, lambda i: False),
    ],
)
def test_filters_agree_in_cypher_and_in_python(filled, where, wanted):
    expected = [image for image in filled.images() if wanted(image)]
    assert filled.images(where) == expected
    conditions = filters.conditions(where).items()
    assert [i for i in filled.images() if all(c.holds(i.properties.get(key)) for key, c in conditions)] == expected


def test_an_unknown_key_lists_the_known_ones(filled):
    with pytest.raises(cbir.InputError, match=r"'aeg`'.* age, .*modality"):
        filled.images({"aeg`": 3})
