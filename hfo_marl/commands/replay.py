"""`hfo-marl replay`."""

import contextlib
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hfo_marl.analysis.gifs import write_gif
from hfo_marl.commands.playing import add_playing_flags, open_game, prepare
from hfo_marl.config.declaring import count_of, flag
from hfo_marl.config.parser import Parser
from hfo_marl.config.run_options import ENV
from hfo_marl.errors import InputError, suggestion
from hfo_marl.evaluation.episodes import play
from hfo_marl.game import events, rules
from hfo_marl.review.commentary import Commentator
from hfo_marl.review.episode import Episode
from hfo_marl.review.following import Recorder
from hfo_marl.review.logged import LONGEST, LoggedMatch
from hfo_marl.review.player import gif_frames, player_page, replay_of
from hfo_marl.review.sampling import Sample
from hfo_marl.robocup.log_reading import is_log
from hfo_marl.robocup.log_writing import LogWriter
from hfo_marl.server.seating import team_names
from hfo_marl.system.files import drafting, replacing, writable_file
from hfo_marl.system.paths import named_path
from hfo_marl.tasks.hfo.task import HfoTask

_USUAL_EPISODES = 5
_MOST_OF_AN_ENDING = 20
_BYTES_A_RECORDING = 500_000  # about a hundred steps, with what the page makes of them


def _plain(ending: str) -> str:
    return re.sub(r"[ _-]+", "_", ending.strip().lower())


class Selection:
    """The episodes that --only names by their numbers, and a sample of each ending that it names. Or else all."""

    def __init__(self, only: str | None) -> None:
        words = [] if only is None else list(map(_plain, only.split(",")))
        self.numbers = {int(word) for word in words if word.isdecimal()}  # those that are still to come
        self.steps = 0  # of the episodes that are sure to be kept
        self._samples = {word: Sample[Episode](_MOST_OF_AN_ENDING) for word in words if not word.isdecimal()}
        self._only, self._kept, self._endings = only, list[Episode](), dict[str, None]()

    def check_endings(self) -> None:
        """For HFO. A full match has its stoppages instead."""
        for word in self._samples.keys() - events.MEANINGS.keys():
            hint = suggestion(word, events.MEANINGS) or f" The endings are {', '.join(events.MEANINGS)}."
            raise InputError(f"--only takes episodes' numbers and endings, and '{word}' is neither.{hint}")

    def offer(self, episode: Episode) -> None:
        self._endings[ending := _plain(episode.ending)] = None
        if self._only is None or episode.number in self.numbers:
            self._kept.append(episode)
            self.numbers.discard(episode.number)
            self.steps += episode.steps
        elif word := next((word for word in self._samples if re.match(f"{re.escape(word)}(_for_|_by_|$)", ending)), ""):
            self._samples[word].offer(episode)

    @property
    def is_complete(self) -> bool:
        return self._only is not None and not (self.numbers or self._samples)

    def episodes(self) -> list[Episode]:
        if self.numbers:
            raise InputError(f"There is no episode {min(self.numbers):,}. They count from 0.")
        if not (episodes := [*self._kept, *(one for sample in self._samples.values() for one in sample.items)]):
            raise InputError(f"No episode has the ending {self._only}. They have {', '.join(self._endings)}.")
        return sorted(episodes, key=lambda episode: episode.number)


def _of_a_log(path: Path, options: dict[str, Any], selection: Selection, out: Path) -> str:
    most = options.pop("episodes")
    for name in (name for name, value in options.items() if value is not None):
        raise InputError(f"{flag(name)} is for a team that plays, and {path} has been played. Leave it out.")
    if is_log(out):
        raise InputError(f"{path} is a game log already. --out must end in .gif or .html.")
    if (match := LoggedMatch(path)).scenario:
        selection.check_endings()
    for episode in itertools.islice(match.episodes(), None if most is None else count_of("episodes", most)):
        selection.offer(episode)
        if selection.steps > LONGEST:
            raise InputError(
                f"{path} has over {LONGEST:,} cycles, too many for one replay. Choose episodes with --only or "
                "--episodes, or sum them up with `hfo-marl report`."
            )
        if selection.is_complete:
            break
    episodes, teams = selection.episodes(), " against ".join(match.names.values())
    if out.suffix.lower() == ".gif":
        _write_gif(episodes, match.scenario.name if match.scenario else teams, out)
    else:
        replays = [replay_of(episode, None if match.scenario else match.names) for episode in episodes]
        _write_page(player_page(f"{path.name}: {teams}", replays, not match.scenario), out)
    return f"{teams}: wrote {len(episodes)} episode(s) to {out}"


def _of_a_team(run: str, options: dict[str, Any], selection: Selection, is_chosen: bool, out: Path) -> str:
    selection.check_endings()
    if is_chosen:  # the evaluation with the same flags is played again
        setup = prepare(run, options)
    else:
        setup = prepare(
            run, options | {"episodes": options["episodes"] or _USUAL_EPISODES}, episode_bytes=_BYTES_A_RECORDING
        )
    if (task := setup.task).backend == ENV and not is_chosen:
        from hfo_marl.commands.env_replay import write_env_gif  # it imports Gymnasium

        return write_env_gif(setup, out)
    if not isinstance(task, HfoTask):
        raise InputError(
            "--only is for HFO." if is_chosen else f"{task.name} cannot be drawn. Use `hfo-marl evaluate`."
        )
    if selection.numbers and task.backend != "builtin":
        raise InputError(
            "A server does not play the same episodes again. Keep them with `evaluate --game-logs DIR`, and replay "
            "that log."
        )
    if (last := max(selection.numbers, default=0)) >= setup.episodes:
        raise InputError(f"There is no episode {last:,} among {setup.episodes:,}. Give the evaluation's --episodes.")
    recorder = Recorder(task.played.roster, selection.offer)
    with open_game(setup, is_watched=True) as game:
        for step in play(setup.player, game, setup.episodes):
            recorder.add(step)
            if selection.is_complete:
                break
    episodes = selection.episodes()
    if all(episode.is_unseen for episode in episodes):
        raise InputError("The server shows a viewer nothing. Its port must be open for UDP too.")
    if is_log(out):
        _write_log(episodes, task, out)
    elif out.suffix.lower() == ".gif":
        _write_gif(episodes, task.name, out)
    else:
        commentator = Commentator(task.scenario, setup.team, not setup.unnamed_reward)
        replays = [replay_of(episode, commentator=commentator) for episode in episodes]
        _write_page(player_page(setup.title(run), replays, is_whole=False), out)
    goals = sum(episode.status == rules.GOAL for episode in episodes)
    return f"{setup.match}: wrote {len(episodes)} episode(s), {goals} with a goal, to {out}"


def _write_gif(episodes: Sequence[Episode], name: str, out: Path) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as file:
        write_gif(gif_frames(episodes, name), file)


def _write_page(page: str, out: Path) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as file:
        file.write(page.encode(errors="replace"))


def _write_log(episodes: Sequence[Episode], task: HfoTask, out: Path) -> None:
    with (
        drafting(out) as states,
        drafting(out.with_suffix(".rcl")) as commands,
        contextlib.closing(LogWriter(states, commands, task.played.roster, team_names(task.played))) as log,
    ):
        for episode in episodes:
            log.add_episode(episode.frames, episode.status)


def _checked_out(out: Path | None, run: str) -> Path:
    if out is None:
        out = Path(f"{Path(run).name.removesuffix('.gz')}").with_suffix(".html") if is_log(run) else None
        if out is None or out.exists():
            raise InputError(f"{f'{out} exists. ' * bool(out)}Name a file with --out: FILE.gif, FILE.html or FILE.rcg.")
    if out.suffix.lower() not in (".gif", ".html", ".rcg"):
        raise InputError(f"--out must end in .gif, .html or .rcg, not '{out.name}'.")
    if out.is_dir():
        raise InputError(f"--out must name a file, and {out} is a folder.")
    if is_log(out):
        if (commands := out.with_suffix(".rcl")).exists() and not out.exists():
            raise InputError(
                f"{commands} would be replaced by the commands of {out}. Move it, or choose another --out."
            )
        writable_file(commands)
    return writable_file(out)


def main(arguments: Sequence[str]) -> None:
    parser = Parser(
        prog="hfo-marl replay", description="Writes episodes to watch: a team's, or with FILE.rcg as RUN a game log's."
    )
    add_playing_flags(parser, episodes=f"{_USUAL_EPISODES}; with --only, as many as evaluate; of a log, all")
    parser.add_argument(
        "--out", type=Path, metavar="FILE.gif|FILE.html|FILE.rcg", help="Default for a log: its name, with .html."
    )
    parser.add_argument(
        "--only",
        metavar="N|ENDING,...",
        help="These episodes of a log, or of the evaluation with the same flags: by their numbers, as in "
        f"--save-episodes, or a sample of {_MOST_OF_AN_ENDING} with an ending such as wide_shot.",
    )
    options = vars(parser.parse_fully(arguments))
    run, only = options.pop("run"), options.pop("only")
    out, selection = _checked_out(options.pop("out"), run), Selection(only)
    if is_log(run):
        print(_of_a_log(named_path(run), options, selection, out))
    else:
        print(_of_a_team(run, options, selection, only is not None, out))
