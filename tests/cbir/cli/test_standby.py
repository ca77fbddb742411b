import os
import sys

import pytest

from cbir.cli import standby
from tests.processes import run, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the standby is for Linux")


def test_a_search_on_the_standby_answers_as_one_by_itself(filled, location, collection, tmp_path):
    def search(*arguments, on, folder=collection / "images"):
        environment = os.environ | {"CBIR_STANDBY": on, "CBIR_ARCHIVE": location, "PYTHONIOENCODING": "cp1252"}
        done = run("search", *arguments, cwd=folder, env=environment)
        return done.returncode, done.stdout, done.stderr.replace("python -m cbir", "cbir")

    questions = [("bone1.png", "--json"), ("größe→.png",), ("bone1.png", "-k", "many")]
    alone = [search(*each, on="0") for each in questions]
    assert [code for code, _, _ in alone] == [0, 1, 2]
    assert "größe→.png" in alone[1][2]
    try:
        assert search(*questions[0], on="1") == alone[0]
        wait_until(standby.is_ready)
        assert [search(*each, on="1") for each in questions] == alone
        search(collection / "images/bone1.png", "--save", "here.png", on="1", folder=tmp_path)
        assert (tmp_path / "here.png").exists()
    finally:
        standby.stop()
    wait_until(lambda: not standby.is_ready())
