"""Fills in the docs' generated parts: `python -m tools.make_docs`.

A part lies between `<!-- made by MODULE.FUNCTION ARGUMENT... -->` and `<!-- end -->`. The pages are committed with
their parts filled in, so that they can be read as plain files.
"""

import pkgutil
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GENERATED = re.compile(r"^(<!-- made by ([^\n]*) -->)\n.*?^<!-- end -->$", re.DOTALL | re.MULTILINE)


def filled(page: str) -> str:
    def part(found: re.Match) -> str:
        function, *arguments = found[2].split()
        return f"{found[1]}\n\n{pkgutil.resolve_name(f'tools.{function}')(*arguments)}\n\n<!-- end -->"

    return GENERATED.sub(part, page)


if __name__ == "__main__":
    for path in PAGES:
        if (text := filled(path.read_text())) != path.read_text():
            path.write_text(text)
            print(f"Wrote {path.relative_to(ROOT)}")
