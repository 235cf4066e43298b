"""MkDocs hooks that make the site's front page of the README, and its API reference of the docstrings."""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

import tailrace
from tailrace import col

ROOT = Path(__file__).parent.parent

# The reference's headings, each with the modules whose public names come under it. The first that fits counts.
SECTIONS = {
    "Pipes": ("dsl.pipe", "dsl.sources", "dsl.sink", "dsl.grouping", "dsl.iterate"),
    "Expressions and Python functions": ("dsl",),
    "Schemes": ("schemes",),
    "Graphs": ("graph",),
    "Flows and jobs": ("run", "report", "settings"),
    "Engines": ("engines",),
    "Testing": ("testing",),
    "Errors": ("errors",),
    "Other names": ("",),
}


def on_files(files, config):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "index.md", content=re.sub(r'(\]\(|src=")docs/', r"\1", readme)))
    files.append(File.generated(config, "api.md", content=_reference()))
    return files


def on_page_markdown(markdown, page, config, files):
    """A link to a file of the repository that is not on the site becomes plain text."""

    def kept_if_on_site(link):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(page.file.src_uri), link["path"]))
        home = ROOT if page.file.src_uri == "index.md" else ROOT / "docs"
        return link["text"] if not files.get_file_from_path(target) and (home / target).exists() else link[0]

    return re.sub(r"\[(?P<text>[^\]]+)\]\((?P<path>[^):#\s]+)(#[^)]*)?\)", kept_if_on_site, markdown)


def _reference():
    # Users meet these classes, though they never import them.
    met = [type(getattr(col("x"), name)) for name in ("str", "bytes", "dt", "list", "map")]
    paths = [f"{module}.{name}" for name, module in tailrace._HOMES.items()]
    paths += ["dsl.grouping.Grouped", *(f"{kind.__module__}.{kind.__name__}" for kind in met), "testing"]
    entries = {title: [] for title in SECTIONS}
    for path in sorted({path.removeprefix("tailrace.") for path in paths}, key=lambda path: path.rpartition(".")[2]):
        title = next(title for title, homes in SECTIONS.items() if path.startswith(homes))
        entries[title].append(f"::: tailrace.{path}\n\n")
    sections = (f"## {title}\n\n{''.join(lines)}" for title, lines in entries.items() if lines)
    return "# API reference\n\nImport these with `import tailrace as tr`.\n\n" + "".join(sections)
