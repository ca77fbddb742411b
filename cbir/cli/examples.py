"""The examples of `cbir search`, each with the frame and the mark that were typed for it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import click

from cbir import ids

_ORDER = "cbir.order"
_MARKS = ("box", "point", "mask", "region")
_IMAGES = ("examples", "unlike")
_REMEDY = "Follow each image with its own, as in: a.png --box 10,10,90,90 cine.dcm --frame 3 --mask m.png"


class OrderedCommand(click.Command):
    """Notes the order in which its arguments and options were typed, which Click does not keep."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_ORDER] = list(self._names(iter(args)))
        return super().parse_args(ctx, args)

    def _names(self, words: Iterator[str]) -> Iterator[str | None]:
        options = {flag: each for each in self.params if isinstance(each, click.Option) for flag in each.opts}
        for word in words:
            if word == "--":
                yield from ("examples" for _ in words)
            elif not word.startswith("-") or word == "-":
                yield "examples"
            elif option := options.get(word.partition("=")[0]):
                yield option.name
                if not option.is_flag and "=" not in word:
                    next(words, None)


@dataclass
class _Example:
    source: str | None
    wanted: bool
    given: dict[str, Any] = field(default_factory=dict)


def queries(context: click.Context, how: dict[str, Any]) -> tuple[list[Any], list[Any]]:
    """The examples and counter-examples, taken out of the command's values.

    Marks go to the images in order. A frame goes to the image before it, or in order to several that stand together.
    """
    from cbir import Query

    values = {name: iter(how.pop(name)) for name in (*_IMAGES, "frame", *_MARKS)}
    typed = [(name, next(values[name])) for name in context.meta[_ORDER] if name in values]
    examples = _framed(typed)
    marks = [(name, value) for name, value in typed if name in _MARKS]
    bare = [each for each in examples if not re.fullmatch(f"{ids.IMAGE}:[0-9]+", each.source or "")]
    regions = [mark for mark in marks if mark[0] == "region"]
    while len(marks) > len(bare) and regions:  # A region needs no image.
        marks.remove(region := regions.pop())
        examples.insert(len(bare), _Example(None, True, dict([region])))
    if len(bare) == 1 < len(marks):  # Several marks on one image are so many examples.
        at = examples.index(only := bare[0])
        examples[at : at + 1] = bare = [_Example(only.source, only.wanted, dict(only.given)) for _ in marks]
    if not any(each.wanted for each in examples):
        raise click.UsageError("Name an image to search with: a file or an id.")
    if marks and len(marks) != len(bare):
        raise click.UsageError(f"The images and the marks differ in number: {len(bare)} and {len(marks)}. {_REMEDY}")
    for example, (name, value) in zip(bare, marks, strict=False):
        example.given[name] = value
    like, unlike = (
        [Query(each.source, **each.given) for each in examples if each.wanted == side] for side in (True, False)
    )
    return like, unlike


def _framed(typed: list[tuple[str, Any]]) -> list[_Example]:
    examples = [_Example(value, name == "examples") for name, value in typed if name in _IMAGES]
    frames = [value for name, value in typed if name == "frame"]
    if len(frames) == len(examples):
        for example, frame in zip(examples, frames, strict=True):
            example.given["frame"] = frame
        return examples
    seen, waiting, together = 0, examples[:1], False
    for name, value in typed:
        if name in _IMAGES:
            waiting = [*(waiting if together else ()), examples[seen]]
            seen += 1
        elif name == "frame":
            if not waiting or "frame" in waiting[0].given:
                raise click.UsageError(f"It is unclear to which image --frame {value} belongs. {_REMEDY}")
            waiting.pop(0).given["frame"] = value
        together = name in _IMAGES
    return examples
