import json

import click
import pytest
from click.testing import CliRunner
from PIL import Image

import cbir
from cbir import cli
from cbir.boxes import overlap
from cbir.cli import examples, searching
from tests import phantoms

BOX = phantoms.draw("head", 0)[1]
REGION = "0123456789abcdef:5"


@pytest.mark.parametrize("returned", ["i", "i.id", "i AS image, i.label;", "collect(i) // all", "i, i.age LIMIT 9"])
def test_only_the_images_that_cypher_returns_are_ranked(filled, collection, returned):
    query = collection / "images/head0.png"
    for how in {}, {"box": BOX}, {"method": "pattern"}:
        hits = filled.search(query, within=f"MATCH (i:Image {{label: 'bone'}}) RETURN {returned}", **how)
        assert hits == filled.search(query, where={"label": "bone"}, **how)


@pytest.mark.parametrize("method", [None, "subtree"])
def test_regions_are_ranked_as_regions(filled, collection, method):
    def search(condition, **how):
        within = f"MATCH (i:Image), (r:Region {{image: i.id}}) WHERE {condition} RETURN i, r"
        allowed = {row["r"]["id"] for row in filled.cypher(within)}
        hits = filled.search(collection / "images/head0.png", box=BOX, within=within, method=method, **how)
        assert hits and {each.region for hit in hits for each in hit.instances} <= allowed
        for hit in hits[:2]:
            (region,) = (each for each in filled.regions(hit.id) if each.id == hit.region)
            assert (hit.box, hit.regions, hit.instances[0].score) == (region.box, [region.id], hit.score)
            assert (hit.mask() == region.mask()).all()
            assert sum(part.share for part in hit.explain()) == pytest.approx(hit.score)
        return hits

    bright = search("r.contrast > 0.1", k=5, other_patients=True)
    for hit in bright:
        assert overlap(hit.box, phantoms.draw(hit.label, int(hit.path[-5]))[1]) > 0.6
    assert filled.search(bright[0], k=1)[0].id == bright[0].id
    assert search("r.brightness < 0.2 AND r.area > 0.005")[0].score < bright[-1].score
    assert {hit.label for hit in search("r.contrast > 0.1", where={"label": "chest"})} == {"chest"}


def test_a_picture_with_no_mark_is_compared_with_regions_as_a_whole(filled):
    skull = (55, 12, 245, 228)
    piece = Image.fromarray(phantoms.draw("head", 99)[0]).crop(skull)
    hit = filled.search(piece, within="MATCH (r:Region) WHERE 0.05 < r.area < 0.8 RETURN r")[0]
    assert (hit.label, hit.regions) == ("head", [hit.region])
    assert overlap(hit.box, skull) > 0.7


@pytest.mark.parametrize(
    ("within", "error", "message"),
    [
        ("MATCH (p:Patient) RETURN p", cbir.InputError, "nothing that can be ranked"),
        ("MATCH (i:Image) RETURN count(i) AS n", cbir.InputError, "nothing that can be ranked"),
        ("RETURN '0123456789abcdef'", cbir.InputError, "no image or volume has"),
        ("MATCH (a)-[:SON]->(b) RETURN a, b LIMIT 3", cbir.InputError, "returns a and b"),
        ("MATCH (i)-[:ROOT]->(r) RETURN [i, r]", cbir.InputError, "one kind"),
        ("MATCH (i:Image) SET i.spoilt = true RETURN i", cbir.CypherError, "read"),
        ("MATCH (i:Image RETURN i", cbir.CypherError, "line 1"),
        (" ", cbir.InputError, "takes a Cypher query"),
    ],
)
def test_a_query_that_chooses_nothing_rankable_is_refused(filled, collection, within, error, message):
    with pytest.raises(error, match=message):
        filled.search(collection / "images/head0.png", within=within)
    assert "spoilt" not in filled.keys()  # noqa: SIM118


def test_no_rows_give_no_hits(filled, collection):
    assert filled.search(collection / "images/head0.png", within="MATCH (i:Image {label: 'none'}) RETURN i") == []


def parsed(line):
    context = searching.search.make_context("search", line.replace("REGION", REGION).split())
    sides = examples.queries(context, dict(context.params))
    shown = [[(q.source, q.frame, *q.marks.values()) for q in side] for side in sides]
    return " / ".join(" ; ".join(" ".join(str(x) for x in q if x is not None) for q in side) for side in shown)


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("a --mask m b --frame 3 --mask=n", "a m ; b 3 n / "),
        ("a b --mask m --mask n -k 3 --json", "a m ; b n / "),
        ("--frame 1 --mask m a --frame 2 --point 4,5 b", "a 1 m ; b 2 (4.0, 5.0) / "),
        ("a b --frame 3", "a 3 ; b / "),
        ("--frame 3 a b", "a 3 ; b / "),
        ("a --frame 2 --mask m --mask n", "a 2 m ; a 2 n / "),
        ("a --mask m --unlike b --frame 4 --mask n c --mask o", "a m ; c o / b 4 n"),
        ("a REGION --mask m", "a m ; REGION / "),
        ("a --mask m --region REGION", "a m ; REGION / "),
        ("--region REGION --unlike b --mask m", "REGION / b m"),
        ("-k3 -- -a", "-a / "),
    ],
)
def test_each_example_of_the_command_keeps_its_own_frame_and_mark(line, meant):
    assert parsed(line) == meant.replace("REGION", REGION)


@pytest.mark.parametrize(
    "line", ["a b --mask m", "a b --mask m --mask n --mask o", "a --frame 1 --frame 2", "--mask m"]
)
def test_the_command_refuses_marks_that_it_cannot_place(line):
    with pytest.raises(click.UsageError):
        parsed(line)


def test_the_command_searches_as_python_does(filled, collection, location):
    first, second = collection / "images/head0.png", collection / "images/head1.png"
    within = "MATCH (r:Region) WHERE r.contrast > 0.1 RETURN r"
    words = ["search", first, "--box", ",".join(map(str, BOX)), second, "--point", "150,165", "--within", within]
    printed = CliRunner().invoke(cli.cbir, [*map(str, words), "--json", "-a", location], catch_exceptions=False).stdout
    hits = filled.search([cbir.Query(first, box=BOX), cbir.Query(second, point=(150, 165))], within=within)
    assert json.loads(printed) == json.loads(json.dumps([hit.to_dict() for hit in hits]))
