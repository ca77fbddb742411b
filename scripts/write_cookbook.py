"""Rewrite the cookbook in docs/cypher.md from cbir/store/cookbook.toml."""

import json
import textwrap
from pathlib import Path

from cbir.store.cookbook import Recipe, recipes

PAGE = Path(__file__).parents[1] / "docs" / "cypher.md"
MARK = "<!-- What follows is written by scripts/write_cookbook.py from cbir/store/cookbook.toml. -->\n"


def section(recipe: Recipe) -> str:
    parameters = [name if value is None else f"{name}={json.dumps(value)}" for name, value in recipe.parameters.items()]
    text = f"{recipe.about} *{recipe.growth}*"
    if parameters:
        text += " Parameters: " + ", ".join(f"`{each}`" for each in parameters) + "."
    text = textwrap.fill(text, 120, break_on_hyphens=False)
    return f"\n### {recipe.title}\n\n{text}\n\n```cypher\n{recipe.query}\n```\n"


def updated(page: str) -> str:
    return page.partition(MARK)[0] + MARK + "".join(map(section, recipes()))


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
