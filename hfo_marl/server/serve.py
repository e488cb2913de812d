"""`hfo-marl serve`: one match of the built-in simulator for clients, with the output of upstream's launcher."""

import argparse
import collections
import contextlib
import math
import signal
from collections.abc import Sequence
from pathlib import Path

from hfo_marl.config.declaring import flag
from hfo_marl.errors import InputError
from hfo_marl.game import actions, rules
from hfo_marl.game.rules import Status
from hfo_marl.game.scenario import Scenario
from hfo_marl.server import api, flags
from hfo_marl.server.api import stand_ins, wire
from hfo_marl.server.lobby import AgentLeft, Client, Lobby

_CYCLE_SECONDS = 0.1
_FRAMES_BETWEEN_EPISODES = rules.HIDDEN_CYCLES + 1
_NOOP = (actions.NOOP_COMMAND, 0.0, 0.0, 0.0)


def _say(line: str) -> None:
    print(line, flush=True)


class Score:
    """Counts episodes, and words them as upstream's launcher does: scripts read these lines."""

    def __init__(self) -> None:
        self.frame = 0
        self.trials = 0
        self._by_status: collections.Counter[int] = collections.Counter()
        self._goal_frames = 0
        self._last_end = -1

    def end_trial(self, status: int, shirt_on_ball: int) -> None:
        self.trials += 1
        self._by_status[status] += 1
        self._goal_frames += (self.frame - self._last_end) * (status == rules.GOAL)
        self._last_end = self.frame
        named = f"-{shirt_on_ball}" if status in (rules.GOAL, rules.CAPTURED_BY_DEFENSE) else ""
        _say(f"EndOfTrial: {self._by_status[rules.GOAL]} / {self.trials} {self.frame} {Status(status).name}{named}")

    def report(self) -> None:
        frames, goals = self._last_end + 1, self._by_status[rules.GOAL]
        per_trial = frames / self.trials if self.trials else math.nan
        per_goal = self._goal_frames / goals if goals else math.nan
        _say(f"TotalFrames = {frames}, AvgFramesPerTrial = {per_trial:.1f}, AvgFramesPerGoal = {per_goal:.1f}")
        _say(f"{'Trials':19}: {self.trials}")
        labels = ("Goals", "Defense Captured", "Balls Out of Bounds", "Out of Time")
        for label, status in zip(labels, rules.OUTCOMES, strict=True):
            _say(f"{label:19}: {self._by_status[status]}")


class ServedMatch:
    def __init__(self, options: argparse.Namespace, scenario: Scenario, lobby: Lobby) -> None:
        from hfo_marl.sim.simulator import SingleMatch  # after the port is open, so that early clients can wait

        self.score = Score()
        self._options = options
        self._scenario = scenario
        self._lobby = lobby
        self._match = SingleMatch(scenario, None if options.seed < 0 else options.seed)

    def seat_agents(self) -> None:
        scenario = self._scenario
        self._lobby.fill(self._announce_seat)
        _say("Starting game")
        self.score.frame = rules.HIDDEN_CYCLES
        for seat, agent in enumerate(self._lobby.agents):
            facts = {
                "unum": scenario.shirts[seat],
                "teammates": scenario.attackers - 1,
                "opponents": scenario.defense_npcs,
            }
            state = wire.state_frame(
                rules.IN_GAME, *self._match.holder(), b"", self._match.observations[seat].tobytes()
            )
            self._lobby.send(agent, wire.json_frame(wire.WELCOME, **facts) + state)

    def play(self) -> None:
        options, lobby, match, score = self._options, self._lobby, self._match, self.score
        patience = _CYCLE_SECONDS if options.no_sync else options.agent_timeout
        while not (0 < options.trials <= score.trials or 0 < options.frames <= score.frame):
            lobby.collect(patience, whole_time=options.no_sync)
            if lobby.playing == 0 < len(lobby.agents) and self._scenario.frames_per_trial <= 0:
                break  # nobody is left, and the episode might never end
            for seat, agent in enumerate(lobby.agents):
                match.commands[seat] = agent.command or _NOOP
            status = match.step()
            score.frame += 1
            if status != rules.IN_GAME:
                score.end_trial(status, match.holder()[1])
                score.frame += _FRAMES_BETWEEN_EPISODES
                match.restart()
            self._answer(status)
            if status != rules.IN_GAME and lobby.playing < len(lobby.agents):
                break  # as upstream's launcher, which counts the players at an episode's end

    def _answer(self, status: int) -> None:
        lobby, holder = self._lobby, self._match.holder()
        speakers = [agent for agent in lobby.agents if agent.saying] if status == rules.IN_GAME else []
        heard_by_seat = [self._heard(agent.seat, speakers) for agent in lobby.agents] if speakers else None
        for seat, agent in enumerate(lobby.agents):
            agent.missed_status = status or agent.missed_status
            if agent.command:
                heard = heard_by_seat[seat] if heard_by_seat else b""
                features = self._match.observations[seat].tobytes()
                lobby.send(agent, wire.state_frame(agent.missed_status, *holder, heard, features))
                agent.command, agent.saying, agent.missed_status = None, b"", rules.IN_GAME

    def _heard(self, seat: int | None, speakers: list[Client]) -> bytes:
        """An agent hears one teammate a cycle."""
        messages = (agent.saying for agent in speakers if agent.seat != seat)
        return next((message for message in messages if len(message) <= self._options.message_size), b"")

    def _announce_seat(self, seat: int) -> None:
        _say(
            f"Waiting for player-controlled agent base_left-{seat}: config_dir={api.get_config_path()}, "
            f"server_port={self._options.port}, server_addr={self._options.host}, "
            "team_name=base_left, play_goalie=False"
        )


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


def _serve(options: argparse.Namespace, scenario: Scenario) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with contextlib.closing(Lobby(options.host, options.port, scenario.offense_agents)) as lobby:
        if not options.fullstate:
            _say("Note: partial views are not simulated. Agents get the full state, as with --fullstate.")
        if not (options.headless and options.no_logging):
            _say("Note: the built-in server has no viewer and writes no game log.")
        for name in ("ball_x_min", "ball_x_max", "ball_y_min", "ball_y_max", "frames_per_trial"):
            if getattr(scenario, name) != getattr(options, name):
                _say(f"Note: {flag(name)} {getattr(options, name):g} is clipped to {getattr(scenario, name):g}.")
        match = ServedMatch(options, scenario, lobby)
        try:
            match.seat_agents()
            match.play()
        except AgentLeft as reason:
            _say(f"The match is over, as {reason}")
        except KeyboardInterrupt:
            _say("Finished")
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        match.score.report()
