"""What a user could pick instead to outline a structure from a few examples, scored by protocol.py.

python -m benchmarks.outline_peers ants|dino|unet SET_FOLDER...

It needs the `bench` extra.
"""

import sys
import time
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import nibabel
import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

from benchmarks.protocol import Masks, score_outlines, truth


@cache
def load(file: Path) -> tuple[np.ndarray, np.ndarray]:
    """Grey values in 0..1, and each axis's spacing. A picture is as wide as any other."""
    if file.name.endswith(".nii.gz"):
        volume = nibabel.load(file)
        grey, spacing = volume.get_fdata(dtype="f4"), np.array(volume.header.get_zooms(), float)
    else:
        grey = np.asarray(Image.open(file).convert("L"), "f4")
        spacing = 256 / np.array(grey.shape)
    low, high = np.percentile(grey, (0.5, 99.5))
    return ((grey - low) / (high - low)).clip(0, 1).astype("f4"), spacing


def slices(array: np.ndarray, side: int) -> torch.Tensor:
    """(slice, 1, side, side)"""
    stack = torch.tensor(np.atleast_3d(array), dtype=torch.float32).permute(2, 0, 1)[:, None]
    return functional.interpolate(stack, (side, side), mode="bilinear", antialias=True)


def shares(masks: Masks, names: list[str], side: int) -> torch.Tensor:
    """(slice, structure, side, side). Structures may overlap, so each is decided alone."""
    return torch.cat([slices(masks[name], side) for name in names], 1)


def decide(chances: torch.Tensor, shape: tuple[int, ...], names: list[str]) -> Masks:
    full = functional.interpolate(chances, shape[:2], mode="bilinear").permute(1, 2, 3, 0)
    return {name: (chance > 0.5).reshape(shape).numpy() for name, chance in zip(names, full, strict=True)}


def misfit(scores: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    """Cross-entropy less Dice."""
    dice = 2 * (scores.sigmoid() * wanted).sum((0, 2, 3)) / (scores.sigmoid() + wanted).sum((0, 2, 3))
    return functional.binary_cross_entropy_with_logits(scores, wanted) - dice.mean()


def ants(folder: Path, examples: list[str], targets: list[str]) -> Iterator[Masks]:
    """Multi-atlas: ANTs SyN from each example, and a vote."""
    import ants

    def placed(array: np.ndarray, spacing: np.ndarray) -> "ants.ANTsImage":
        return ants.from_numpy(array.astype("f4"), tuple(-spacing * array.shape / 2), tuple(spacing))

    def coarse(path: str) -> "ants.ANTsImage":
        grey, spacing = load(folder / path)
        image, step = (
            placed(grey, spacing),
            np.maximum(spacing, spacing * grey.shape / (256 if grey.ndim == 2 else 128)),
        )
        return ants.resample_image(image, tuple(step), False, 0)

    drawn = [truth(folder, path) for path in examples]
    names = sorted(drawn[0])
    for path in targets:
        target, votes = placed(*load(folder / path)), []
        for example, masks in zip(examples, drawn, strict=True):
            warp = ants.registration(coarse(path), coarse(example), "SyN", reg_iterations=(60, 40, 10))
            atlas = placed(sum(masks[name] * 2**n for n, name in enumerate(names)), load(folder / example)[1])
            votes.append(ants.apply_transforms(target, atlas, warp["fwdtransforms"], "nearestNeighbor").numpy())
            for file in {*warp["fwdtransforms"], *warp["invtransforms"]}:
                Path(file).unlink()
        yield {name: (np.array(votes, int) >> n & 1).mean(0) > 0.5 for n, name in enumerate(names)}


@cache
def backbone() -> nn.Module:
    from transformers import AutoModel

    return AutoModel.from_pretrained("facebook/dinov2-small").eval()


@cache
def tokens(file: Path) -> torch.Tensor:
    """(slice, row, column, feature): DINOv2-small's patch tokens, and their place"""
    grey = load(file)[0]
    cells = 32 if grey.ndim == 2 else 24 if len(grey) > 100 else 12
    with torch.inference_mode():
        batches = (slices(grey, 14 * cells).expand(-1, 3, -1, -1) - 0.45).split(4)
        found = torch.cat([backbone()(batch / 0.225).last_hidden_state[:, 1:] for batch in batches])
    found = found.reshape(-1, cells, cells, 384)
    place = torch.stack(torch.meshgrid(*(torch.linspace(-3, 3, n) for n in found.shape[:3]), indexing="ij"), -1)
    return torch.cat([found, place, place**2], -1).half()


def dino(folder: Path, examples: list[str], targets: list[str]) -> Iterator[Masks]:
    """A linear probe on DINOv2-small's patch tokens."""
    names = sorted(truth(folder, examples[0]))
    seen = torch.cat([tokens(folder / path) for path in examples]).float()
    wanted = torch.cat([shares(truth(folder, path), names, seen.shape[1]) for path in examples])
    probe = nn.Linear(seen.shape[-1], len(names))
    optimiser = torch.optim.LBFGS(probe.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        value = misfit(probe(seen).permute(0, 3, 1, 2), wanted) + 1e-3 * probe.weight.square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    for path in targets:
        scores = probe(tokens(folder / path).float()).detach().permute(0, 3, 1, 2).sigmoid()
        yield decide(scores, load(folder / path)[0].shape, names)


class UNet(nn.Module):
    def __init__(self, classes: int, widths: tuple[int, ...] = (8, 16, 32, 64, 64)) -> None:
        super().__init__()

        def block(a: int, b: int) -> nn.Module:
            return nn.Sequential(
                *(m for n in (a, b) for m in (nn.Conv2d(n, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU()))
            )

        self.down = nn.ModuleList(map(block, (1, *widths), widths))
        self.up = nn.ModuleList(block(a + b, a) for a, b in zip(widths[-2::-1], widths[::-1], strict=False))
        self.last = nn.Conv2d(widths[0], classes, 1)
        nn.init.constant_(self.last.bias, -3)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = []
        for n, block in enumerate(self.down):
            skips.append(x := block(functional.max_pool2d(x, 2) if n else x))
        for block, skip in zip(self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([functional.interpolate(x, scale_factor=2), skip], 1))
        return self.last(x)


def unet(folder: Path, examples: list[str], targets: list[str], steps: int = 500) -> Iterator[Masks]:
    """A small U-Net trained on the examples alone, with warps and tone curves."""
    torch.manual_seed(0)
    names, side = sorted(truth(folder, examples[0])), 128 if len(load(folder / examples[0])[0]) > 100 else 48
    pairs = torch.cat(
        [torch.cat([slices(load(folder / p)[0], side), shares(truth(folder, p), names, side)], 1) for p in examples]
    )
    net = UNet(len(names)).to(memory_format=torch.channels_last)
    optimiser = torch.optim.Adam(net.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for _ in range(steps):
        grid = functional.affine_grid(torch.eye(2, 3) + 0.12 * torch.randn(6, 2, 3), (6, 1, side, side), False)
        grid += 0.04 * functional.interpolate(torch.randn(6, 2, 5, 5), side, mode="bicubic").permute(0, 2, 3, 1)
        batch = functional.grid_sample(
            pairs[torch.randint(len(pairs), (6,))], grid, padding_mode="border", align_corners=False
        )
        grey = batch[:, :1].clamp(0) ** (0.3 * torch.randn(6, 1, 1, 1)).exp() * (1 + 0.15 * torch.randn(6, 1, 1, 1))
        scores, wanted = net(grey + 0.02 * torch.randn_like(grey)), batch[:, 1:]
        optimiser.zero_grad()
        misfit(scores, wanted).backward()
        optimiser.step()
        schedule.step()
    for path in targets:
        grey = load(folder / path)[0]
        yield decide(net.eval()(slices(grey, side)).detach().sigmoid(), grey.shape, names)


if __name__ == "__main__":
    for folder in map(Path, sys.argv[2:]):
        start = time.perf_counter()
        figures = score_outlines(folder, partial({"ants": ants, "dino": dino, "unet": unet}[sys.argv[1]], folder))
        seconds = (time.perf_counter() - start) / 2
        print(
            f"{folder.name:12} {sys.argv[1]}",
            *(f"{k} {v:.3f}" for k, v in figures.items()),
            f"{seconds:.0f} s a draw",
            flush=True,
        )
