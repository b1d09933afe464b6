"""MkDocs hooks that add pages from the rest of the repository, so that nothing is written twice.

Pages link to each other as a repository browser shows them. Here those links are turned into the
site's own.
"""

import posixpath
import re
from pathlib import Path

import nbformat
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]
MOVED = {
    "README.md": "index.md",
    "CONTRIBUTING.md": "CONTRIBUTING.md",
    "CHANGELOG.md": "CHANGELOG.md",
    "docs/tutorial.ipynb": "tutorial.md",
}
LISTINGS = ("examples/*.py", "configs/*.toml", "benchmarks/*.py")


def on_files(files: Files, config: MkDocsConfig) -> None:
    pages = {page: (ROOT / path).read_text("utf-8") for path, page in MOVED.items()}
    pages["tutorial.md"] = _notebook(pages["tutorial.md"])
    for path in (path for pattern in LISTINGS for path in ROOT.glob(pattern)):
        name, code = path.relative_to(ROOT).as_posix(), path.read_text("utf-8")
        pages[f"{name}.md"] = f"# `{name}`\n\n```{path.suffix[1:]}\n{code}```\n"
    for page, text in pages.items():
        files.append(File.generated(config, page, content=text))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    name = page.file.src_uri
    if "/" in name:
        return markdown
    source = {page: path for path, page in MOVED.items()}.get(name, f"docs/{name}")

    def on_site(link: re.Match[str]) -> str:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(source), link[0]))
        if path in MOVED and path != source:
            return MOVED[path]
        return path.removeprefix("docs/") if path.startswith("docs/") else f"{path}.md"

    return re.sub(r'(?:(?<=\]\()|(?<=src="))[\w./-]+(?=[)"#])', on_site, markdown)


def _notebook(text: str) -> str:
    parts = []
    for cell in nbformat.reads(text, as_version=4).cells:
        parts.append(f"```python\n{cell.source}\n```" if cell.cell_type == "code" else cell.source)
        parts.extend(map(_output, cell.get("outputs", [])))
    return "\n\n".join(parts)


def _output(output: nbformat.NotebookNode) -> str:
    data = output.get("data", {})
    for kind in ("text/html", "image/svg+xml"):
        if kind in data:
            return f"<div>{data[kind]}</div>"
    for kind in ("image/gif", "image/png"):
        if kind in data:
            return f'<img src="data:{kind};base64,{data[kind]}" alt="The output of the cell">'
    return f"```text\n{(output.get('text') or data['text/plain']).rstrip()}\n```"
