"""Sphinx's settings. `make docs` builds the site from the repository's root, into build/docs."""

import gc
import re
import shutil
from importlib import import_module
from pathlib import Path

import lattinet

gc.set_threshold(200_000)  # Each page copies a large tree of contents.

project, release = "lattinet", lattinet.__version__
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "docs/api/*.rst"]
exclude_patterns = [".*", "build"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme, html_title = "furo", f"lattinet {release}"
html_show_copyright = html_copy_source = False
myst_heading_anchors = 4
default_role = "literal"
napoleon_use_ivar = True
strip_signature_backslash = True  # Or Napoleon drops the last character of `weights_`.
napoleon_use_rtype = False
autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_typehints = "none"

MODULES = ["lattinet", *(f"lattinet.{name}" for name in sorted(lattinet._MODULES))]
GENERATED = Path(__file__).parent / "api"


def write_module_pages(app, config):
    """List each module's public names. Autosummary then writes a page for each name."""
    shutil.rmtree(GENERATED, ignore_errors=True)
    GENERATED.mkdir()
    for name in MODULES:
        module = import_module(name)
        public = getattr(module, "__all__", [each for each in vars(module) if each[0] != "_"])
        # A name that the package has too gets one page, under the package.
        own = [each for each in public if name == "lattinet" or each not in lattinet.__all__]
        lines = [name, "=" * len(name), "", f".. automodule:: {name}", "   :no-members:"]
        lines += ["   :no-inherited-members:", "", ".. autosummary::", "   :toctree:"]
        lines += ["   :template: autosummary/base.rst", "", *(f"   {each}" for each in own)]
        (GENERATED / f"{name}.rst").write_text("\n".join(lines) + "\n")


def add_navigation(app, page, source):
    """The sidebar follows the README's table of pages, which GitHub shows as it is."""
    if page == "README":
        for topic, links in re.findall(r"(?m)^\| (.+?) \| (\[.*)", source[0].split("## Doc")[-1]):
            pages = "\n".join(re.findall(r"\((\S+\.md)\)", links))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {topic}\n{pages}\n```\n"
        source[0] += "\n```{toctree}\n:hidden:\n:caption: Project\nCONTRIBUTING\nCHANGELOG\n```\n"
    elif page == "docs/api":
        pages = "\n".join(f"api/{name}" for name in MODULES)
        source[0] += f"\n```{{toctree}}\n:maxdepth: 2\n:titlesonly:\n{pages}\n```\n"


def skip_foreign(app, what, name, member, skip, options):
    """Leave out what classes inherit from scikit-learn, PyTorch and Python."""
    member = getattr(member, "fget", None) or getattr(member, "func", member)
    return skip or not str(getattr(member, "__module__", "")).startswith("lattinet")


def escape_types(app, what, name, member, options, lines):
    """In "shape (n_units_, 2)", reStructuredText would take the underscore for a link."""
    for at, line in enumerate(lines):
        if line.startswith((":type", ":vartype", ":rtype")):
            lines[at] = re.sub(r"(?<=[a-z])_\b(?!`)", r"\\_", line)


def setup(app):
    app.connect("config-inited", write_module_pages)
    app.connect("source-read", add_navigation)
    app.connect("autodoc-skip-member", skip_foreign)
    app.connect("autodoc-process-docstring", escape_types, priority=600)
