"""`hfo-marl report`."""

import functools
from collections.abc import Sequence
from pathlib import Path

from hfo_marl.config.parser import Parser
from hfo_marl.errors import InputError
from hfo_marl.game import rules
from hfo_marl.review import report
from hfo_marl.review.logged import LoggedMatch
from hfo_marl.review.maps import Survey as SurveyAsJson
from hfo_marl.review.player import replay_of
from hfo_marl.review.survey import Survey
from hfo_marl.robocup.log_reading import is_log, logs_in
from hfo_marl.system.paths import named_path

_MOST_SOURCES = 4


def _of_logs(name: str, paths: Sequence[Path]) -> list[SurveyAsJson]:
    """One for HFO, or one for each team of a full match."""
    surveys: list[Survey] = []
    count = 0
    for path in paths:
        match = LoggedMatch(path)
        left, right = (match.names[side] for side in (rules.OFFENSE, rules.DEFENSE))
        if not surveys:
            first, titles = match, [f"{left} against {right}", f"{right} against {left}"]
            titles = [f"{match.scenario.name}, {titles[0]}"] if match.scenario else titles
            surveys = [Survey(f"{name}: {title}", not match.scenario) for title in titles]
        if (match.scenario, match.names) != (first.scenario, first.names):
            raise InputError(f"{path} has other teams than {paths[0]}. Name them one by one, for a column each.")
        for episode in match.episodes(count):
            replay, count = functools.partial(replay_of, episode, None if match.scenario else match.names), count + 1
            for survey, view in zip(surveys, filter(None, (episode, episode.turned)), strict=True):
                survey.add(view, replay)
    return [survey.as_json() for survey in surveys]


def _report_at(path: Path) -> Path | None:
    """The folder of the report that a source names, by that folder or by one of its files."""
    folder = path.parent if path.name in (report.PAGE, report.SURVEYS) else path
    return folder if (folder / report.SURVEYS).is_file() else None


def _surveys_of(path: Path) -> list[SurveyAsJson]:
    if not path.exists():
        raise InputError(f"{path} is not there. For a policy's report, use `hfo-marl evaluate --report DIR`.")
    if folder := _report_at(path):
        return report.read_surveys(folder)
    if not (logs := logs_in(path) if path.is_dir() else [path] * is_log(path)):
        raise InputError(f"{path} is no .rcg log, no folder of logs, and no folder that --report has written.")
    return _of_logs(path.resolve().name, logs)


def main(arguments: Sequence[str]) -> None:
    parser = Parser(prog="hfo-marl report", description="Writes a match report, with a column for each source.")
    parser.add_argument(
        "sources", nargs="+", metavar="SOURCE", help="An .rcg log, a folder of logs, or a folder of evaluate --report."
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="Where report.html goes.")
    options = parser.parse_fully(arguments)
    if len(options.sources) > _MOST_SOURCES:
        raise InputError(f"A report has room for {_MOST_SOURCES} sources. A folder of logs counts as one.")
    sources, out = list(map(named_path, options.sources)), named_path(options.out)
    read = [(folder / report.SURVEYS).resolve() for folder in map(_report_at, sources) if folder]
    if (out / report.SURVEYS).resolve() in read:
        raise InputError(f"--out would replace the report in {out}, which is a source. Choose another.")
    folder = report.ReportFolder(out, "--out")
    print(f"Report: {folder.write([survey for source in sources for survey in _surveys_of(source)])}")
