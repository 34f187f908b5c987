"""The site. Its source folder is the repository, so that links work there as they do in the Markdown."""

from replication import __version__

project, release = "Representation multiplicity", __version__
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "data/README.md", "docs/**"]
exclude_patterns = [".*", "site", "results"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme, html_show_copyright = "sphinx_book_theme", False
html_theme_options = {"navbar_persistent": []}  # the sidebar already has a search box
myst_heading_anchors = 3
default_role = "literal"
napoleon_use_ivar = strip_signature_backslash = True  # the second keeps the underscore of `groups_`
autodoc_typehints, autodoc_member_order = "none", "bysource"
autodoc_default_options = {"members": True, "inherited-members": "BaseEstimator,object"}


def _skip_routing(app, what, name, member, skip, options):
    """scikit-learn adds a method for each argument that a pipeline could route."""
    return (
        skip
        or name.endswith(("_request", "_routing"))
        or name in ("get_params", "set_params", "set_output", "score")
    )


def setup(app):
    app.connect("autodoc-skip-member", _skip_routing)
