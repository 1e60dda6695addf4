"""The docs' examples run, each page in order in an empty folder. Links and docstrings exist."""

import doctest
import inspect
import re
import shlex
from pathlib import Path

import pytest
from matplotlib import pyplot
from typer.testing import CliRunner

import lattinet
from lattinet.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(pycon|python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_command(line):
    result = CliRunner().invoke(app, shlex.split(line, comments=True)[1:], catch_exceptions=False)
    assert result.exit_code == line.endswith("# exits 1"), f"{line}\n{result.stderr}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, runner = (
        {},
        doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE),
    )
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(code, names)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            assert not runner.run(test, clear_globs=False).failed
            names = test.globs
        else:
            for line in re.findall(r"^lattinet .*", code.replace("\\\n", ""), re.MULTILINE):
                run_command(line)
    pyplot.close("all")


def anchors(page):
    """The names that GitHub and the site give to a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text())
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def undocumented(name, value):
    """Give the name if it has no docstring, and those of a class's members that have none."""
    if not (value.__doc__ or "").strip() or value.__doc__.startswith(f"{value.__name__}("):
        yield name  # The second is the text that a dataclass or a named tuple makes for itself.
    bases = [base for base in getattr(value, "__mro__", ()) if base.__module__[:8] == "lattinet"]
    for member in {member for base in bases for member in vars(base) if member[0] != "_"}:
        found = inspect.getattr_static(value, member)
        is_code = inspect.isroutine(found) or isinstance(found, property)
        is_listed = re.search(rf"(?m)^\s*(\w+, )*{member}(, \w+)* :", value.__doc__ or "")
        if is_code and not is_listed and not inspect.getdoc(getattr(value, member)):
            yield f"{name}.{member}"


@pytest.mark.parametrize("name", ["", *sorted(lattinet._MODULES)])
def test_every_public_name_has_a_docstring(name):
    module = getattr(lattinet, name) if name else lattinet
    public = getattr(module, "__all__", [each for each in vars(module) if each[0] != "_"])
    assert not [gap for each in public for gap in undocumented(each, getattr(module, each))]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"docs/[\w-]+\.md", (ROOT / "README.md").read_text()))
    assert listed == {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")}
