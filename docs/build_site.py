"""Builds the site in site/, from the docs and from pages elsewhere in the repository.

Pages link to each other as a repository browser shows them. They are copied to build/pages/ with
those links turned into the site's own, and Zensical builds the site from there.
"""

import posixpath
import re
import shutil
import subprocess
import sys
from pathlib import Path

import griffe
import nbformat

ROOT = Path(__file__).parents[1]
PACKAGES = (
    "ludo_env",
    "ludo_env.jax",
    "ludo_env.ludopy",
    "ludo_agents",
    "ludo_agents.benchmark",
    "ludo_training",
)
# Source files whose docstrings are the reference for what users type: each page, title and classes.
REFERENCES = {
    "training/ludo_training/config.py": (
        "api/settings.md",
        "Training settings",
        ("Config", "PpoSettings", "TdSettings"),
    ),
    "ludo_env/envs/single_agent.py": (
        "api/gymnasium.md",
        "Gymnasium's environments",
        ("LudoEnv", "LudoVectorEnv"),
    ),
}
RENAMED = {"README.md": "index.md", "docs/tutorial.ipynb": "tutorial.md"}
RENAMED |= {source: page for source, (page, _, _) in REFERENCES.items()}

LINK_TARGET = re.compile(r'(?:(?<=\]\()|(?<=src="))[\w./-]+(?=[)"#])')
LISTING = re.compile(r"\]\(([\w./-]+\.(?:py|toml))\.md\)")
API_NAME = re.compile(r"^\| `(ludo_[\w.]+)` \|", re.MULTILINE)
CLASS_OPTIONS = (
    "{heading_level: 2, show_root_full_path: false, show_root_members_full_path: false, "
    "show_signature_annotations: false, merge_init_into_class: false, "
    "filters: ['!^_', '!_dict$', '!^(settled|sole_opponent|looks_ahead|close_extras)$']}"
)
NOT_SEARCHED = "---\nsearch:\n  exclude: true\n---\n\n"


def path_on_site(path: str) -> str:
    """Where a file of the repository is among the site's pages."""
    if path in RENAMED:
        return RENAMED[path]
    if path.startswith("docs/") or path.endswith(".md"):
        return path.removeprefix("docs/")
    return f"{path}.md"


def with_site_links(text: str, path: str) -> str:
    def rewrite(target: re.Match[str]) -> str:
        folder = posixpath.dirname(path)
        return path_on_site(posixpath.normpath(posixpath.join(folder, target[0])))

    return LINK_TARGET.sub(rewrite, text)


def notebook_as_markdown(text: str) -> str:
    cells = nbformat.reads(text, as_version=4).cells
    return "\n\n".join(
        f"```python\n{cell.source}\n```" if cell.cell_type == "code" else cell.source
        for cell in cells
    )


def public_names(package: str) -> list[str]:
    """Its `__all__`, read without importing it, as that may need an extra."""
    found = griffe.load(package, search_paths=[ROOT, ROOT / "agents", ROOT / "training"])
    return [str(name) for name in found.exports or ()]


def pages() -> dict[str, str]:
    """The Markdown of every page, by its path on the site."""
    found = {}
    for file in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("docs/*.ipynb")):
        path = file.relative_to(ROOT).as_posix()
        text = file.read_text("utf-8")
        if file.suffix == ".ipynb":
            text = notebook_as_markdown(text)
        found[path_on_site(path)] = with_site_links(text, path)

    found["api.md"] = API_NAME.sub(r"| [`\1`][\1] |", found["api.md"])
    for package in PACKAGES:
        # The functions come first, as most of the classes are only what they return.
        members = sorted(public_names(package), key=lambda name: not name[0].islower())
        found[f"api/{package}.md"] = f"::: {package}\n    options: {{members: {members}}}\n"
    for source, (page, title, classes) in REFERENCES.items():
        module = source.removeprefix("training/").removesuffix(".py").replace("/", ".")
        entries = (f"::: {module}.{name}\n    options: {CLASS_OPTIONS}" for name in classes)
        found[page] = "\n\n".join([f"# {title}", *entries]) + "\n"

    # A source file that a page links to gets a page of its own.
    for path in LISTING.findall("".join(found.values())):
        file = ROOT / path
        code = f"````{file.suffix[1:]}\n{file.read_text('utf-8')}````\n"
        found[path_on_site(path)] = f"{NOT_SEARCHED}# {path}\n\n{code}"
    return found


def build() -> int:
    folder = ROOT / "build" / "pages"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(ROOT / "docs" / "images", folder / "images", ignore=lambda *_: ["redraw.py"])
    shutil.copy(ROOT / "docs" / "site.css", folder)
    for path, text in pages().items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, "utf-8")
    command = [sys.executable, "-m", "zensical", "build", "--clean", "--strict"]
    return subprocess.run(command, cwd=ROOT).returncode


if __name__ == "__main__":
    sys.exit(build())
