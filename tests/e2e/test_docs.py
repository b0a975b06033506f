"""The manual hangs together."""

import re
import subprocess

from support import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")]


def anchors(page):
    titles = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles}


def links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_somewhere():
    found = [(page, *link) for page in PAGES for link in links(page)]
    assert len(found) > 20
    assert [
        f"{page.name}: {target.name}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_the_readme_lists_every_page():
    assert set(ROOT.glob("docs/*.md")) <= {target for target, _ in links(ROOT / "README.md")}


def test_the_examples_of_extensions_compile():
    page = (ROOT / "docs/extending.md").read_text()
    examples = re.findall(r"```c\n(.*?)```", page, flags=re.DOTALL)
    assert len(examples) >= 3
    compiler = ["cc", "-D_GNU_SOURCE", "-Wall", "-Werror", "-fsyntax-only", "-I", ROOT / "src"]
    for example in examples:
        subprocess.run([*compiler, "-x", "c", "-"], input=example, text=True, check=True)
