"""`hfo-marl watch`."""

import contextlib
import itertools
import time
from collections.abc import Sequence
from typing import Any

from hfo_marl.commands.playing import EvalSetup, add_match_flags, open_game, prepare
from hfo_marl.config.declaring import count_of
from hfo_marl.config.parser import Parser
from hfo_marl.errors import InputError
from hfo_marl.evaluation.episodes import play
from hfo_marl.game import window
from hfo_marl.game.drawing import draw_match
from hfo_marl.review.episode import Episode
from hfo_marl.review.following import Recorder
from hfo_marl.review.player import spaced
from hfo_marl.runs.folder import RunFolder, read_about
from hfo_marl.system.console import say
from hfo_marl.system.paths import named_path
from hfo_marl.tasks.hfo.task import HfoTask

_FRAMES_PER_SECOND = 20  # twice as fast as a match
_FRAMES_AT_THE_END = 15
_WAIT_SECONDS = 1.0


def _newest_policy(folder: RunFolder) -> str | None:
    """A run saves its last policy with each checkpoint, and its best at an evaluation. It waits for the first."""
    for attempt in itertools.count():
        is_running, files = folder.is_running(), {"last": folder.last_policy, "best": folder.policy}
        if steps := {name: read_about(path).get("step", -1) for name, path in files.items() if path.is_file()}:
            return max(steps, key=steps.__getitem__)
        if not is_running:
            break
        if not attempt:
            say(f"Waiting for the first policy of {folder.path}.")
        time.sleep(_WAIT_SECONDS)
    return None  # a shipped policy, a file or a scripted offense. Loading anything else says what is wrong


def _play_one(setup: EvalSetup) -> Episode:
    if not isinstance(setup.task, HfoTask):
        raise InputError(f"Only HFO can be watched, and not {setup.task.name}. Use `hfo-marl replay`.")
    episodes: list[Episode] = []
    recorder = Recorder(setup.task.played.roster, episodes.append)
    with open_game(setup, is_watched=True) as game:
        for step in play(setup.player, game, 1):
            recorder.add(step)
    return episodes[0]


def _show(screen: window.Window, episode: Episode, caption: str) -> None:
    for step in [*range(episode.steps), *[episode.steps] * _FRAMES_AT_THE_END]:
        ending = f": {spaced(episode.ending)}" * (step == episode.steps)
        screen.show(draw_match(episode.frames[step], episode.roster, caption + ending))


def _without_a_window(error: window.NoWindowError) -> None:
    say(f"Note: no window opens, as {error.reason}. Each episode gets a line, until training stops.")


def main(arguments: Sequence[str]) -> None:
    parser = Parser(prog="hfo-marl watch", description="Shows a run's newest policy in a window, while it trains.")
    parser.add_argument("run", metavar="RUN", help="A run folder. A policy file or a shipped policy will do too.")
    add_match_flags(parser, episodes="until the window is closed", backend="builtin")
    options: dict[str, Any] = vars(parser.parse_fully(arguments))
    run, most = options.pop("run"), None if options["episodes"] is None else count_of("episodes", options["episodes"])
    folder, screen, seed = RunFolder(named_path(run)), None, options["seed"]
    options |= {"backend": options["backend"] or "builtin", "episodes": 1}
    try:
        screen = window.Window(_FRAMES_PER_SECOND)
    except window.NoWindowError as error:
        _without_a_window(error)
    with contextlib.closing(screen) if screen else contextlib.nullcontext():
        for _ in itertools.islice(itertools.count(), most):
            is_running = folder.is_running()
            setup = prepare(run, options | {"policy": _newest_policy(folder), "seed": seed})
            episode, seed = _play_one(setup), setup.seed + 1
            caption = f"Policy of step {setup.team.about['step']:,}" if setup.team else run
            try:
                if screen:
                    _show(screen, episode, caption)
            except window.NoWindowError as error:
                screen = None
                _without_a_window(error)
            if screen and screen.is_dismissed:
                return
            say(f"{caption}: {spaced(episode.ending)} after {episode.steps} steps.")
            if not screen and most is None:
                if not is_running:
                    return
                time.sleep(episode.steps / _FRAMES_PER_SECOND)  # which leaves the cores to the run
