"""The match report: report.html, a player for each of its surveys, and the surveys themselves in report.json."""

import collections
import functools
import html
import json
import string
import urllib.parse
from collections.abc import Callable, Sequence
from pathlib import Path

from hfo_marl.analysis.output_folder import OutputFolder
from hfo_marl.evaluation.episodes import wilson_interval
from hfo_marl.game.events import MEANINGS
from hfo_marl.review import maps
from hfo_marl.review.maps import Survey
from hfo_marl.review.player import player_page, spaced
from hfo_marl.runs.folder import read_json
from hfo_marl.system.files import DamagedFileError

FORMAT = 1
PAGE, SURVEYS = "report.html", "report.json"
_TEMPLATE = Path(__file__).with_name(PAGE)
_FIGURES: dict[tuple[str, str], Callable[[Survey], str]] = {
    ("Shots", "Where each was taken. One that was deflected in counts as blocked or saved."): maps.shots,
    ("Lost balls", "Every loss, not only an episode's last: where the ball was taken or went out."): maps.losses,
    ("The ball", "Where it was."): functools.partial(maps.positions, name="ball"),
    ("Attackers", "Where they were."): functools.partial(maps.positions, name="offense"),
    ("Defenders", "Where they were."): functools.partial(maps.positions, name="defense"),
    ("Pass network", "Dots are the mean places. Shirts that would overlap are drawn apart."): maps.pass_network,
    ("Spacing", "From an attacker to its nearest teammate."): maps.spacing,
}


class ReportFolder:
    """It is checked at once, before any episode is played. `flag` has named it."""

    def __init__(self, path: Path, flag: str) -> None:
        self._folder = OutputFolder(path, "report", flag)
        self._folder.check([PAGE, SURVEYS, _player_name(0)])

    def write(self, surveys: Sequence[Survey]) -> Path:
        with self._folder.staging_folder() as folder:
            (folder / SURVEYS).write_text(json.dumps({"format": FORMAT, "surveys": surveys}, separators=(",", ":")))
            for index, survey in enumerate(surveys):
                page = player_page(survey["title"], survey["replays"], survey["is_whole"])
                (folder / _player_name(index)).write_text(page, encoding="utf-8", errors="replace")
            (folder / PAGE).write_text(_page(surveys), encoding="utf-8", errors="replace")
        return self._folder.path / PAGE


def read_surveys(folder: Path) -> list[Survey]:
    stored = read_json(path := folder / SURVEYS, FORMAT)
    try:
        _page(surveys := list(stored["surveys"]))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
        raise DamagedFileError(f"{path} is not that of a match report. Write the report again.") from None
    return surveys


def _player_name(index: int) -> str:
    return f"replays{f'-{index + 1}' * bool(index)}.html"


def _verdict(survey: Survey) -> str:
    episodes, endings = survey["episodes"], {name: row["episodes"] for name, row in survey["endings"].items()}
    if survey["is_whole"]:
        return f"It attacks to the right here. An episode is the play up to a stoppage, and there were {episodes:,}."
    goals = endings.pop("goal", 0)
    low, high = wilson_interval(goals, episodes)
    words = f"<b>{goals / episodes:.1%}</b> of {episodes:,} episodes end in a goal (95%: {low:.1%} to {high:.1%})."
    if endings:
        name = max(endings, key=endings.__getitem__)
        words += (
            f" The commonest other ending is <b>{spaced(name)}</b>, in {endings[name] / episodes:.0%}. {MEANINGS[name]}"
        )
    return words


def _ending_cell(survey: Survey, index: int, name: str) -> str:
    if (row := survey["endings"].get(name)) is None:
        return '<td class="none">none</td>'
    share, link = (
        row["episodes"] / survey["episodes"],
        f"{_player_name(index)}#{urllib.parse.quote(name, errors='replace')}",
    )
    return (
        f'<td style="--share:{share:.1%}" class="share"><b>{share:.1%}</b> <small>{row["episodes"]:,} &times; '
        f'{row["steps"]:.0f} steps</small> <a href="{link}">watch</a></td>'
    )


def _tables(surveys: Sequence[Survey], labels: Sequence[str]) -> dict[str, str]:
    shares: dict[str, float] = collections.defaultdict(float)
    for survey in surveys:
        for name, row in survey["endings"].items():
            shares[name] += row["episodes"] / survey["episodes"]
    head = f"<tr><td></td>{''.join(f'<th>{label}</th>' for label in labels)}</tr>" * (len(surveys) > 1)
    endings = [
        f"<tr><th>{html.escape(spaced(name))} <small>{MEANINGS.get(name, '')}</small></th>"
        f"{''.join(_ending_cell(survey, index, name) for index, survey in enumerate(surveys))}</tr>"
        for name in sorted(shares, key=lambda name: (name != "goal", -shares[name]))
    ]
    counts = []
    for name in surveys[0]["events"]:
        values, unit = [survey["events"][name] for survey in surveys], " m" * (name == "pass_length")
        cells = ('<td class="none">none</td>' if value is None else f"<td>{value:.2f}{unit}</td>" for value in values)
        counts.append(f"<tr><th>{html.escape(spaced(name))}</th>{''.join(cells)}</tr>")
    return {"endings": head + "".join(endings), "events": head + "".join(counts)}


def _page(surveys: Sequence[Survey]) -> str:
    labels = [f'<span class="label">{index + 1}</span>' * (len(surveys) > 1) for index in range(len(surveys))]
    titles, sections = [html.escape(survey["title"]) for survey in surveys], []
    for (heading, note), draw in _FIGURES.items():
        figures = "".join(
            f"<figure>{label}{draw(survey)}</figure>" for label, survey in zip(labels, surveys, strict=True)
        )
        sections.append(f"<section><h2>{heading}</h2><p><small>{note}</small></p><div>{figures}</div></section>")
    verdicts = zip(labels, titles, map(_verdict, surveys), strict=True)
    return string.Template(_TEMPLATE.read_text(encoding="utf-8")).substitute(
        _tables(surveys, labels),
        title=" | ".join(titles),
        verdicts="".join(f"<div><h2>{label} {title}</h2><p>{verdict}</p></div>" for label, title, verdict in verdicts),
        figures="".join(sections),
        endings_width=400 + 230 * len(surveys),
        events_width=130 + 90 * len(surveys),
        width=sum(480 if survey["is_whole"] else 270 for survey in surveys),
    )
