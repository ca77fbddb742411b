"""The style, the guide and the way in that are served beside the Neo4j Browser."""

import html
import re

from cbir.database.config import GUIDE_PAGE, STYLE_PAGE

LOGIN_PAGE = "cbir-login.html"

_NODES = {
    "Image": ("#f2a93b", 64, "{label}"),
    "Region": ("#57b6e8", 36, "{depth}"),
    "Volume": ("#e8834a", 68, "Volume"),
    "Structure": ("#5fc9b0", 48, "{name}"),
    "Concept": ("#a5a0f0", 56, "{name}"),
    **dict.fromkeys(("ImageData", "VolumeData", "Outline"), ("#c9ced6", 24, "")),
    "Absence": ("#c9ced6", 36, "{name}"),
    "Patient": ("#e5798a", 72, "Patient"),
    "Study": ("#cf9be0", 60, "Study"),
    "Series": ("#8fcf8a", 56, "Series"),
    "Archive": ("#c9ced6", 64, "Archive"),
    "PatternType": ("#e0d27c", 64, "{name}"),
    "PatternClass": ("#e0d27c", 64, "{name}"),
}
"""The colour, diameter and caption of each label."""
_RELATIONSHIPS = {"ROOT": ("#f2a93b", 3), "SON": ("#2f7fb0", 2), "NEIGHBOR": ("#b4bcc8", 1), "SIMILAR": ("#d9822b", 2)}

# The Browser, whose version is pinned, takes its connection from the origin's local storage. Its own first command is
# cleared, since the server has it play the guide.
# The password arrives in the fragment, which no server sees, and leaves the history with `replace`.
_LOGIN_SCRIPT = """
const given = new URLSearchParams(location.hash.slice(1)), id = "$$discovery";
const stored = (key) => JSON.parse(localStorage.getItem("neo4j." + key));
const store = (key, value) => localStorage.setItem("neo4j." + key, JSON.stringify(value));
const host = given.get("uri"), username = given.get("username"), password = given.get("password");
if (password && /^bolt:\\/\\/127\\.0\\.0\\.1:\\d+$/.test(host)) {
  const connection = {id, host, username, password, authEnabled: true, authenticationMethod: "NATIVE"};
  store("connections", {allConnectionIds: [id], connectionsById: {[id]: connection}, activeConnection: id});
}
store("settings", {...stored("settings"), initCmd: ""});
location.replace("./");
"""
_LOGIN = '<!doctype html><meta charset="utf-8"><title>hrag-cbir</title><script src="cbir-login.js"></script>'
_WELCOME = """
<p class="lead">Every image is a tree of regions.</p>
<pre>(:Patient)-[:STUDY]->(:Study)-[:SERIES]->(:Series)-[:IMAGE]->(:Image)
(:Image)-[:ROOT]->(:Region)-[:SON]->(:Region)-[:NEIGHBOR]-(:Region)
(:Series)-[:VOLUME]->(:Volume)-[:SLICE]->(:Image)
(:Image|Volume)-[:HAS]->(:Structure)-[:IS_A]->(:Concept)
(:Image)-[:SIMILAR]->(:Image)</pre>
<p>Each page answers one question. Click a query to copy it to the editor, and run it as it stands. To ask about an
image, region or label of your own, put it in place of <code>head(COLLECT { ... })</code>.</p>
<p>This Browser can change the graph, and cannot show pictures: <code>cbir serve</code> does.</p>
"""


def pages() -> dict[str, str]:
    return {STYLE_PAGE: style(), GUIDE_PAGE: guide(), LOGIN_PAGE: _LOGIN, "cbir-login.js": _LOGIN_SCRIPT}


def style() -> str:
    """A graph style sheet (GraSS)."""
    rules = {
        "node": "diameter: 50px; color: #c9ced6; border-color: #59616e; border-width: 1px; "
        "text-color-internal: #101418; font-size: 10px;",
        "relationship": "color: #a5abb6; shaft-width: 1px; font-size: 8px; padding: 3px; "
        'text-color-external: #000000; text-color-internal: #ffffff; caption: "<type>";',
    }
    for label, (colour, diameter, caption) in _NODES.items():
        rules[f"node.{label}"] = f'color: {colour}; diameter: {diameter}px; caption: "{caption}";'
    for kind, (colour, width) in _RELATIONSHIPS.items():
        rules[f"relationship.{kind}"] = f"color: {colour}; shaft-width: {width}px;"
    return "".join(f"{selector} {{ {rule} }}\n" for selector, rule in rules.items())


def guide() -> str:
    """The cookbook as slides for `:play`."""
    from cbir.store.cookbook import recipes

    slides = [_slide("The hrag-cbir cookbook", "", _WELCOME)]
    for recipe in recipes():
        query = f'<pre class="pre-scrollable code runnable">{html.escape(recipe.standalone())}</pre>'
        slides.append(_slide(recipe.title, _paragraph(recipe.about) + _paragraph(recipe.growth), query))
    return f'<article class="guide"><carousel class="deck container-fluid">{"".join(slides)}</carousel></article>'


def _slide(title: str, aside: str, body: str) -> str:
    side = f'<div class="col-sm-3"><h3>{html.escape(title)}</h3>{aside}</div>'
    return f'<slide class="row-fluid">{side}<div class="col-sm-9">{body}</div></slide>\n'


def _paragraph(text: str) -> str:
    return "<p>" + re.sub("`(.*?)`", r"<code>\1</code>", html.escape(text)) + "</p>"
