"""Higra's hierarchies at 256 px, scored by protocol.score_hierarchy with all of their nodes on offer.

python -m benchmarks.hierarchy_peers SET_FOLDER...

It needs the `bench` extra.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import higra as hg
import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.protocol import outlined, score_hierarchy


def ward(grey: np.ndarray) -> hg.Tree:
    return hg.binary_partition_tree_ward_linkage(hg.get_4_adjacency_graph(grey.shape), grey.reshape(-1, 1))[0]


def watershed(grey: np.ndarray) -> hg.Tree:
    grid = hg.get_4_adjacency_graph(grey.shape)
    edges = hg.weight_graph(grid, ndimage.gaussian_gradient_magnitude(grey, 1.5), hg.WeightFunction.mean)
    return hg.watershed_hierarchy_by_volume(grid, edges)[0]


def tree_of_shapes(grey: np.ndarray) -> hg.Tree:
    return hg.component_tree_tree_of_shapes_image2d(ndimage.gaussian_filter(grey, 1).round())[0]


def best_nodes(folder: Path, build: Callable[[np.ndarray], hg.Tree], path: str) -> Iterator[np.ndarray]:
    """Only the node that fits each outline best: no other node can change the score."""
    image = Image.open(folder / path).convert("L")
    small = image.copy()
    small.thumbnail((256, 256), Image.BOX)
    tree = build(np.asarray(small, float))
    area = hg.attribute_area(tree, np.ones(tree.num_leaves()))
    for row in outlined(folder)[path]:
        truth = np.asarray(Image.open(folder / row["mask"]).convert("L").resize(small.size, Image.BOX)).ravel() / 255
        common = hg.accumulate_sequential(tree, truth, hg.Accumulators.sum)
        chosen = np.arange(tree.num_vertices()) == np.argmax(common / (area + truth.sum() - common))
        inside = hg.propagate_sequential_and_accumulate(tree, chosen.astype("u1"), hg.Accumulators.max)
        mask = inside[: tree.num_leaves()].reshape(small.size[::-1]) > 0
        yield np.asarray(Image.fromarray(mask).resize(image.size, Image.NEAREST))


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        for build in (ward, watershed, tree_of_shapes):
            figures = score_hierarchy(folder, partial(best_nodes, folder, build))
            print(f"{folder.name:12} {build.__name__:16}", *(f"{k} {v:.3f} " for k, v in figures.items()), flush=True)
