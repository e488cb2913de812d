"""`hfo-marl serve`: one match of the built-in simulator for clients, with the output of upstream's launcher."""

import argparse
import contextlib
import signal
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hfo_marl.config.declaring import flag
from hfo_marl.errors import InputError
from hfo_marl.game import actions, rules, window
from hfo_marl.game.scenario import Scenario
from hfo_marl.robocup.log_writing import LogWriter
from hfo_marl.server import api, flags, seating
from hfo_marl.server.api import stand_ins, wire
from hfo_marl.server.lobby import AgentLeft, Client, Lobby
from hfo_marl.server.records import ScriptedRecords
from hfo_marl.server.score import Score, open_episode_log, say
from hfo_marl.server.viewer import viewer_of
from hfo_marl.system.paths import named_path

_CYCLE_SECONDS = 0.1
_FRAMES_BETWEEN_EPISODES = rules.HIDDEN_CYCLES + 1
_NOOP = (actions.NOOP_COMMAND, 0.0, 0.0, 0.0)


class ServedMatch:
    """Steps one match with the commands of the lobby's agents, and sends them the results."""

    def __init__(
        self, options: argparse.Namespace, scenario: Scenario, lobby: Lobby, score: Score, files: contextlib.ExitStack
    ) -> None:
        """Returns once every agent has joined and been shown the first episode. `files` closes its logs."""
        from hfo_marl.sim import simulator  # after the port is open, so that early clients can wait

        self._options = options
        self._scenario = scenario
        self._lobby = lobby
        self._score = score
        self._log, self._records = _open_logs(options, scenario, files)
        simulator.compile_kernels(scenario)
        lobby.fill(self._announce_seat)
        say("Checking all players connected")
        feature_sets = [agent.request.feature_set for agent in lobby.agents]
        self._match = simulator.SingleMatch(scenario, None if options.seed < 0 else options.seed, feature_sets)
        say("Starting game")
        score.frame = rules.HIDDEN_CYCLES
        lobby.monitor.present = self._present
        self._show()
        for seat, agent in enumerate(lobby.agents):
            self._welcome(seat, agent)

    def play(self) -> None:
        options, lobby, match, score = self._options, self._lobby, self._match, self._score
        timeout = _CYCLE_SECONDS if options.no_sync else options.agent_timeout
        while not (0 < options.trials <= score.trials or 0 < options.frames <= score.frame):
            lobby.collect(timeout, whole_time=options.no_sync)
            if lobby.playing == 0 < len(lobby.agents) and self._scenario.frames_per_trial <= 0:
                break  # nobody is left, and the episode might never end
            for seat, agent in enumerate(lobby.agents):
                match.commands[seat] = agent.command or _NOOP
            status = self._step()
            self._answer(status)
            if status != rules.IN_GAME and lobby.playing < len(lobby.agents):
                break  # as upstream's launcher, which counts the players at an episode's end

    def _step(self) -> int:
        """Plays a cycle, and begins the next episode if that has ended."""
        match, score = self._match, self._score
        before = match.frame() if self._log or self._records else None
        status = match.step()
        if before is not None:
            after = match.frame()
            if self._log:
                self._log.add_step(before, after, status)
            if self._records:
                self._records.add_step(score.frame, before, after, status)
        score.frame += 1
        if status != rules.IN_GAME:
            score.end_trial(status, match.holder()[1])
            self._show()
            score.frame += _FRAMES_BETWEEN_EPISODES
            match.restart()
        self._show()
        return status

    def _present(self) -> tuple[int, int, np.ndarray]:
        return self._score.frame, self._score.goals, self._match.frame()

    def _show(self) -> None:
        if self._lobby.monitor.viewers:
            self._lobby.monitor.show(*self._present())

    def _answer(self, status: int) -> None:
        lobby, holder = self._lobby, self._match.holder()
        speakers = [agent for agent in lobby.agents if agent.saying] if status == rules.IN_GAME else []
        heard_by_seat = [self._heard(agent, speakers) for agent in lobby.agents] if speakers else None
        for seat, agent in enumerate(lobby.agents):
            agent.missed_status = status or agent.missed_status
            if agent.command:
                heard = heard_by_seat[seat] if heard_by_seat else b""
                features = self._match.observations[seat].tobytes()
                lobby.send(agent, wire.state_frame(agent.missed_status, *holder, heard, features))
                agent.command, agent.saying, agent.missed_status = None, b"", rules.IN_GAME

    def _heard(self, listener: Client, speakers: list[Client]) -> bytes:
        """An agent hears one teammate a cycle."""
        side = listener.request.side
        messages = (agent.saying for agent in speakers if agent is not listener and agent.request.side == side)
        return next((message for message in messages if len(message) <= self._options.message_size), b"")

    def _announce_seat(self, seat: int) -> None:
        scenario, options = self._scenario, self._options
        side = scenario.sides[seat]
        team, number = seating.team_name(scenario, side), scenario.sides[:seat].count(side)
        host = "localhost" if options.host == "127.0.0.1" else options.host
        say(
            f"Waiting for player-controlled agent {team}-{number}: config_dir={api.get_config_path()}, "
            f"server_port={options.port}, server_addr={host}, "
            f"team_name={team}, play_goalie={seating.is_keeper(scenario, seat)}"
        )

    def _welcome(self, seat: int, agent: Client) -> None:
        scenario, match = self._scenario, self._match
        if seating.is_keeper(scenario, seat) and not agent.request.keeps_goal:
            say("Note: no defender joined with play_goalie, so the first is the keeper.")
        teammates, opponents = scenario.others(agent.request.side)
        welcome = wire.json_frame(wire.WELCOME, unum=scenario.shirts[seat], teammates=teammates, opponents=opponents)
        state = wire.state_frame(rules.IN_GAME, *match.holder(), b"", match.observations[seat].tobytes())
        self._lobby.send(agent, welcome + state)


def main(arguments: Sequence[str]) -> None:
    port = flags.named_port(arguments)
    refusal = None if port is None else Path(stand_ins.refusal_path(port))
    try:
        if refusal:
            refusal.unlink(missing_ok=True)
        _serve(*flags.parse(arguments))
    except InputError as error:
        if refusal:
            refusal.write_text(str(error), encoding="ascii", errors="replace")
        raise


def _log_folder(options: argparse.Namespace) -> Path:
    return named_path(options.log_dir or "log")


def _open_logs(
    options: argparse.Namespace, scenario: Scenario, files: contextlib.ExitStack
) -> tuple[LogWriter | None, ScriptedRecords | None]:
    folder, names, log, records = _log_folder(options), seating.team_names(scenario), None, None
    # With the port, as servers that start together may share a folder.
    stem = folder / f"{time.strftime('%Y%m%d%H%M%S')}-{options.port}-{'-vs-'.join(names.values())}"
    try:
        if options.log_dir and not options.no_logging:
            log = LogWriter(stem.with_suffix(".rcg"), stem.with_suffix(".rcl"), scenario.roster, names)
            files.callback(log.close)
        if options.record:
            files.callback((records := ScriptedRecords(folder, scenario)).close)
    except OSError as error:
        raise InputError(f"Cannot log to {folder}: {error.strerror}. Choose another --log-dir.") from None
    return log, records


def _note_differences(options: argparse.Namespace, scenario: Scenario) -> None:
    if not options.headless and (reason := window.why_unavailable()):
        say(f"Note: no viewer opens, as {reason}.")
    if not (options.no_logging or options.log_dir):
        say("Note: the built-in server writes a game log only with --log-dir.")
    if "helios" in (scenario.offense_team, scenario.defense_team):
        say("Note: Helios is played by a model that was fitted to recordings of it, not by its own program.")
    for name in ("ball_x_min", "ball_x_max", "ball_y_min", "ball_y_max", "frames_per_trial"):
        if getattr(scenario, name) != getattr(options, name):
            say(f"Note: {flag(name)} {getattr(options, name):g} is clipped to {getattr(scenario, name):g}.")


def _serve(options: argparse.Namespace, scenario: Scenario) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    has_window = not (options.headless or window.why_unavailable())
    with (
        contextlib.closing(Lobby(options.host, options.port, scenario)) as lobby,
        open_episode_log(_log_folder(options)) if options.hfo_logging else contextlib.nullcontext() as log,
        viewer_of(options.host, options.port) if has_window else contextlib.nullcontext(),
        contextlib.ExitStack() as files,
    ):
        _note_differences(options, scenario)
        score = Score(log)
        try:
            ServedMatch(options, scenario, lobby, score, files).play()
        except AgentLeft as reason:
            say(f"The match is over, as {reason}")
        except KeyboardInterrupt:
            say("Finished")
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        score.report()
