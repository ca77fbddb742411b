"""Random sequences of all that can happen to an archive, against a plain model of what should be in it.

One Archive stays open throughout. Many steps cost a server's start, so a run deals each kind of step once, in a random
order, and is not shrunk. CBIR_TEST_SEED and CBIR_TEST_RUNS give other runs, and more.
"""

import multiprocessing
import os
import shutil
import sys
import zipfile
from dataclasses import dataclass, replace

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import cbir
from tests import database, phantoms

SEED = int(os.environ.get("CBIR_TEST_SEED", 0))
RUNS = int(os.environ.get("CBIR_TEST_RUNS", 1))
STEPS = ["overwrite", "label", "remove", "backup", "stop", "copy", *(["fork"] if sys.platform == "linux" else [])]


@dataclass(frozen=True)
class Stored:
    path: str
    picture: int
    label: str | None = None
    left: bool = False


def agrees(archive, model, pictures):
    found = [(image.path, image.label, bool(image.properties.get("left_path"))) for image in archive.images()]
    assert found == [(each.path, each.label, each.left) for each in model]
    ids = [image.id for image in archive.images()]
    for image, each in list(zip(ids, model, strict=True))[-3:]:
        hits = archive.search(pictures / f"{each.picture}.png", k=100)
        assert (hits[0].id, {hit.id for hit in hits}) == (image, set(ids))
        assert hits[0].score > 0.999 > max([0, *(hit.score for hit in hits[1:])])
    assert database.half_images(archive) == 0


class Life(RuleBasedStateMachine):
    def __init__(self, archive, base):
        super().__init__()
        self.archive, self.base, self.folder = archive, base, archive.folder
        self.model, self.saved, self.removed, self.drawn = [], None, [], 0
        self.steps = ["add", *STEPS]
        database.empty(archive)
        self.add()

    @rule(data=st.data(), n=st.integers(0, 9))
    def step(self, data, n):
        name = data.draw(st.sampled_from(self.steps))
        if name != "add":
            self.steps.remove(name)
        if all(each.left for each in self.model):
            self.add()
        getattr(self, name)(n)

    def put(self, path):
        self.drawn += 1
        original = self.base / "pictures" / f"{self.drawn}.png"
        phantoms.write_png(original, phantoms.KINDS[self.drawn % 3], self.drawn)
        path.parent.mkdir(exist_ok=True)
        shutil.copyfile(original, path)
        assert self.archive.add(path, progress=False).added == 1
        self.model = [replace(each, left=True) if each.path == str(path) else each for each in self.model]
        self.model.append(Stored(str(path), self.drawn))

    def present(self, n):
        there = [each for each in self.model if not each.left]
        return there[n % len(there)]

    def add(self, _=None):
        self.put(self.base / "in" / f"scan-{self.drawn}.png")

    def overwrite(self, n):
        self.put(self.base / self.present(n).path)

    def label(self, n):
        chosen, label = self.present(n), f"finding {n}"
        (self.base / "table.csv").write_text(f"path,label\n{chosen.path},{label}\n")
        self.archive.label(self.base / "table.csv")
        self.model[self.model.index(chosen)] = replace(chosen, label=label)

    def remove(self, n):
        image = self.archive.images()[n % len(self.model)]
        gone = self.model.pop(n % len(self.model))
        traces = database.traces(self.archive, image.id)
        self.removed += [piece for piece in traces if not gone.path.encode().endswith(piece)]  # A path may be shared.
        assert self.archive.remove(image.id) == 1
        assert database.found(self.removed, database.files(self.folder)) == []

    def backup(self, _=None):
        cbir.backup(self.folder, self.base / "backup.zip", overwrite=True)
        self.saved = list(self.model), list(self.removed)
        self.steps.append("restore")
        with zipfile.ZipFile(self.base / "backup.zip") as bundle:
            assert database.found(self.removed, {name: bundle.read(name) for name in bundle.namelist()}) == []

    def restore(self, _=None):
        self.add()
        agrees(self.archive, self.model, self.base / "pictures")
        cbir.restore(self.base / "backup.zip", self.folder, overwrite=True)
        self.model, self.removed = map(list, self.saved)
        self.add()  # It takes a row that the cache knew as another image's.

    def stop(self, _=None):
        assert cbir.stop(self.folder)

    def copy(self, _=None):
        cbir.stop(self.folder)
        before = list(self.model)
        with cbir.open(shutil.copytree(self.folder, self.base / "copy"), idle=0) as twin:
            self.add()
            agrees(twin, before, self.base / "pictures")
        shutil.rmtree(self.base / "copy")

    def fork(self, _=None):
        arguments = (self.archive, self.model, self.base / "pictures")
        child = multiprocessing.get_context("fork").Process(target=agrees, args=arguments)
        child.start()
        agrees(*arguments)
        child.join()
        assert child.exitcode == 0

    @invariant()
    def it_holds_what_the_model_does(self):
        agrees(self.archive, self.model, self.base / "pictures")


def test_an_archive_holds_what_a_plain_model_does(tmp_path_factory):
    # Hypothesis begins with its simplest run, which only adds.
    plan = settings(
        max_examples=1 + RUNS,
        stateful_step_count=len(STEPS) + 5,
        phases=[Phase.generate],
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    with cbir.open(tmp_path_factory.mktemp("stateful") / "archive", idle=0) as archive:
        machine = seed(SEED)(lambda: Life(archive, tmp_path_factory.mktemp("run")))
        run_state_machine_as_test(machine, settings=plan)
