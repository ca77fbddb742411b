"""Running the examples of a page of the manual."""

import re
import subprocess
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXAMPLE_ID = "3f2a9c0d5e7b1a44"


def run(page, names):
    """In the working folder, unless an example's fence says `skip`. What they define is left in `names`."""
    text = page.read_text("utf-8").replace(EXAMPLE_ID, names.get("image_id", EXAMPLE_ID))
    for language, example in EXAMPLE.findall(text):
        if language == "python":
            exec(compile(example, page.name, "exec"), names)
        else:
            done = subprocess.run(["bash", "-ec", example], capture_output=True, text=True, timeout=200)
            assert done.returncode == 0, f"{example}\n{done.stderr}"
    return names
