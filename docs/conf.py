"""The manual as a site: sphinx-build -W docs site"""

from cbir import __version__

project, release = "hrag-cbir", __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]

myst_heading_anchors = 3
default_role = "literal"  # Docstrings quote code as Markdown does.
suppress_warnings = ["misc.highlighting_failure"]  # Pygments knows no CSV, and not all of today's Cypher.

autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_show_copyright = False
html_copy_source = False


def _keep_stars(app, context, lines):
    """A glob in an option's help is no emphasis."""
    lines[:] = [line.replace("*", r"\*") for line in lines]


def setup(app):
    app.connect("sphinx-click-process-options", _keep_stars)
