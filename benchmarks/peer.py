"""DINOv2-small with an exact Faiss index, on all cores, as a user would set it up. Prints JSON.

python -m benchmarks.peer FOLDER_TO_ADD SIZE QUERY...
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import faiss
import numpy as np
import torch
from PIL import Image
from transformers import AutoModel

MEAN, STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def main(folder: Path, size: int, queries: list[str]) -> None:
    torch.set_num_threads(os.cpu_count())
    model = AutoModel.from_pretrained("facebook/dinov2-small").eval()

    @torch.inference_mode()
    def describe(paths: list) -> np.ndarray:
        pixels = np.stack([Image.open(path).convert("L").resize((224, 224), Image.BILINEAR) for path in paths])
        tokens = model((torch.tensor(pixels[:, None]) / 255 - MEAN) / STD).last_hidden_state
        return torch.nn.functional.normalize(tokens[:, 0]).numpy()

    files, index = sorted(folder.glob("*.jpg"))[:240], faiss.IndexFlatIP(model.config.hidden_size)
    describe(files[:8])
    start = time.perf_counter()
    for first in range(0, len(files), 8):
        index.add(describe(files[first : first + 8]))
    rate = len(files) / (time.perf_counter() - start)
    # An exact index takes as long whatever its vectors are, so the rest are repeats.
    index.add(np.resize(index.reconstruct_n(0, len(files)), (size - len(files), index.d)))
    faiss.omp_set_num_threads(1)  # One query is fastest on one thread.
    times = []
    for query in queries:
        start = time.perf_counter()
        index.search(describe([query]), 10)
        times.append(time.perf_counter() - start)
    print(json.dumps({"images a second": rate, "search ms": 1000 * statistics.median(times)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
