import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_architecture_names_only_files_that_exist():
    named = re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", (ROOT / "docs" / "architecture.md").read_text())
    inside = [name for name in named if not name.startswith(("spac/", "tests/", "runs/"))]
    assert len(inside) > 30 and [name for name in inside if not (ROOT / "spac" / name).exists()] == []


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                titles = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], (
                    page.name
                )
