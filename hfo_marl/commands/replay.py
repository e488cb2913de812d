"""`hfo-marl replay`."""

import collections
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hfo_marl.analysis.gifs import write_gif
from hfo_marl.analysis.recordings import Recording, gif_frames, write_html
from hfo_marl.commands.playing import EvalSetup, add_playing_flags, open_game, prepare
from hfo_marl.config.parser import Parser
from hfo_marl.config.run_options import ENV
from hfo_marl.errors import InputError
from hfo_marl.evaluation.episodes import play
from hfo_marl.game.rules import Status
from hfo_marl.game.scenario import Scenario
from hfo_marl.runs.results import describe_conditions
from hfo_marl.sim.forecast import scene
from hfo_marl.system.files import replacing, writable_file
from hfo_marl.tasks.game import Game
from hfo_marl.tasks.hfo.connections import MatchControls

_BYTES_A_RECORDING = 100_000  # about a hundred frames


def _add_frame(recording: Recording, scenario: Scenario, observations: np.ndarray) -> None:
    """Pieces the match together from what the agents see, which is all that a server tells."""
    ball, players = scene(scenario, 0, observations[0])
    for agent in range(1, len(observations)):
        other_ball, others = scene(scenario, agent, observations[agent])
        ball, players = np.where(np.isnan(ball), other_ball, ball), np.where(np.isnan(players), others, players)
    recording.balls.append(ball)
    recording.players.append(players)


def record_episodes(setup: EvalSetup, game: Game, scenario: Scenario) -> list[Recording]:
    recordings: list[Recording] = []
    rolling: dict[int, Recording] = collections.defaultdict(Recording)
    controls = MatchControls(scenario)
    for step in play(setup.player, game, setup.episodes):
        commands = controls.commands(step.moves, step.observations)
        for match in np.flatnonzero(step.counted).tolist():
            recording = rolling[match]
            _add_frame(recording, scenario, step.observations[match])
            recording.commands.append(commands[match])
            recording.status = Status(step.result.status[match])
            if recording.status != Status.IN_GAME:
                _add_frame(rolling.pop(match), scenario, step.result.after.observations[match])
                recordings += [recording] if recording.status != Status.SERVER_DOWN else []
    return recordings


def main(arguments: Sequence[str]) -> None:
    parser = Parser(prog="hfo-marl replay", description="Plays episodes with a trained team, and writes them to watch.")
    add_playing_flags(parser, episodes=5)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.gif|FILE.html")
    options = vars(parser.parse_fully(arguments))
    run, out = options.pop("run"), options.pop("out")
    if out.suffix.lower() not in (".gif", ".html"):
        raise InputError(f"--out must end in .gif or .html, not '{out.name}'.")
    if out.is_dir():
        raise InputError(f"--out must name a file, and {out} is a folder.")
    is_gif, out = out.suffix.lower() == ".gif", writable_file(out)
    setup = prepare(run, options, episode_bytes=_BYTES_A_RECORDING)
    if setup.task.backend == ENV:
        from hfo_marl.commands.env_replay import write_env_gif  # it imports Gymnasium

        print(write_env_gif(setup, out))
        return
    with open_game(setup) as game:
        if not isinstance(scenario := setup.task.description, Scenario):
            raise InputError(f"{setup.task.name} cannot be drawn. Use `hfo-marl evaluate`.")
        recordings = record_episodes(setup, game, scenario)
    match = f"{scenario.name}{describe_conditions(setup.task.conditions)} on the {setup.task.backend} back end"
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as file:
        if is_gif:
            write_gif(gif_frames(recordings, scenario), file)
        else:
            write_html(recordings, scenario, f"{Path(run).resolve().name}: {match}", file)
    goals = sum(recording.status == Status.GOAL for recording in recordings)
    print(f"{match}: wrote {len(recordings)} episode(s), {goals} with a goal, to {out}")
