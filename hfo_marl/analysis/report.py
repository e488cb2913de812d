"""Writes the figures, and one HTML page that holds them all."""

import base64
import dataclasses
import html
import re
import string
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from hfo_marl.analysis import figures, tables
from hfo_marl.analysis.groups import RunGroup

_PAGE = Path(__file__).with_name("report.html")
_LEADING = ("eval_goal_rate", "eval_steps_to_goal", "goal_rate", "eval_return", "team_return", "episode_reward")
_SECTIONS = {"evaluations": "Evaluation", "episodes": "Training episodes", "progress": "Progress and machine"}


@dataclasses.dataclass(frozen=True)
class Report:
    groups: Sequence[RunGroup]
    rows: Sequence[tables.Row]
    problems: Sequence[str]
    warnings: Sequence[str]
    axis: str
    smoothing: float

    def write(self, folder: Path, columns: Sequence[str]) -> Path:
        (folder / "figures").mkdir(parents=True, exist_ok=True)
        sections: dict[str, list[str]] = {}
        with figures.styled(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the page has such a name whole
            for section, name, caption, figure in self._figures(columns):
                if figure is not None:
                    picture = figures.save(figure, folder / "figures" / re.sub(r"[^\w-]", "_", name))
                    source = "data:image/png;base64," + base64.b64encode(picture.read_bytes()).decode()
                    text = html.escape(caption)
                    item = f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'
                    sections.setdefault(section, []).append(item)
        header, *lines = tables.cells(self.rows)
        page = string.Template(_PAGE.read_text(encoding="utf-8")).substitute(
            header=_tags("th", header),
            rows="".join(f"<tr>{_tags('td', line)}</tr>" for line in lines),
            problems="".join(
                f"<h2>{title}</h2><ul>{_tags('li', lines)}</ul>"
                for title, lines in (("Warnings", self.warnings), ("Left out", self.problems))
                if lines
            ),
            smoothing=f"{self.smoothing:.0%}",
            figures="".join(
                f'<h2>{name}</h2><div class="figures">{"".join(items)}</div>' for name, items in sections.items()
            ),
            runs="".join(
                f"<h3>{html.escape(group.label)}</h3><ul>{_tags('li', [run.name for run in group.runs])}</ul>"
                for group in self.groups
            ),
        )
        (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")
        return folder / "report.html"

    def _figures(self, columns: Sequence[str]) -> Iterator[tuple[str, str, str, Figure | None]]:
        runs = [run for group in self.groups for run in group.runs]
        own = [name for run in runs for name in run.logged_values]
        first = [*_LEADING, *own]
        for column in sorted(columns, key=lambda name: first.index(name) if name in first else len(first)):
            table = next(filter(None, (run.table_of(column) for run in runs)))
            section = "Learning" if column in _LEADING else "Your logged values" if column in own else _SECTIONS[table]
            yield (
                section,
                column,
                column if column in own else figures.title_of(column, self.groups),
                figures.curve_figure(self.groups, column, self.axis, self.smoothing),
            )
        yield "Learning", "outcomes", "How episodes end", figures.outcome_figure(self.groups)
        for number, group in enumerate(self.groups, 1):
            yield "Positions", f"positions-{number}", f"Positions: {group.label}", figures.heat_figure(group)


def _tags(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)
