"""A batch of matches of a game of --env. The process that has it holds all seats.

If:
    A worker dies or hangs: It is replaced with a warning, and the episodes that it was playing are dropped.
    Ten are lost with no episode ending between: The run saves and stops.
    The game raises or exits: The run saves, and stops with one message. So it does for an observation that is not
        finite or has the wrong shape, and for a reward beyond 1e15 in size.
    The game is no longer needed: Each copy gets --env-timeout for its `close`. Then all its processes are ended.
"""

import contextlib
from collections.abc import Callable, Sequence

import numpy as np

from hfo_marl.checkpointing import State
from hfo_marl.errors import GameLostError, HfoMarlError
from hfo_marl.specs import IN_PLAY, GameSpec
from hfo_marl.system.console import log
from hfo_marl.tasks.game import Game, Step, View
from hfo_marl.tasks.gym.matches import RETIRED, result_type
from hfo_marl.tasks.gym.runners import MatchRunner, WorkerLost
from hfo_marl.tasks.spaces.seats import FrameStacks

_MOST_LOSSES_IN_A_ROW = 10  # of workers, with no episode played to its end in between

NewRunner = Callable[[Sequence[Sequence[int]]], MatchRunner]  # takes a seed for each of its matches


class EnvGame(Game):
    """Divides its matches among runners. A match's seed does not depend on how many there are."""

    def __init__(self, spec: GameSpec, matches: int, seed: Sequence[int], runners: int, new_runner: NewRunner) -> None:
        self.spec, self.seats = spec, range(spec.seats)
        self._seed, self._new_runner = seed, new_runner
        self._shares = np.array_split(np.arange(matches), min(runners, matches))
        self._stacks = FrameStacks(spec, matches)
        self._results = np.zeros(matches, result_type(spec))
        self._retired = np.zeros(matches, dtype=bool)
        self._is_under_way = False
        self._losses = self._losses_in_a_row = 0
        self._runners: list[MatchRunner] = []
        try:
            self._runners.extend(map(self._start, self._shares))
            self._collect()
        except BaseException:
            self.close()
            raise
        self._stacks.push(self._results["first"], np.arange(matches), anew=True)
        self._view = self._view_of(self._results["first"], self._stacks.rows)

    @property
    def view(self) -> View:
        return self._view

    def start_step(self, moves: np.ndarray) -> None:
        moves = moves[..., : self.spec.move_size].astype(np.float32)
        moves[self._retired, :, 0] = RETIRED
        for runner, share in zip(self._runners, self._shares, strict=True):
            runner.send(moves[share])
        self._is_under_way = True

    def step(self, moves: np.ndarray) -> Step:
        if not self._is_under_way:
            self.start_step(moves)
        self._is_under_way = False
        try:
            self._collect()
        except HfoMarlError as error:
            raise GameLostError(str(error), exit_code=1, leads=True) from error
        results, stacks = self._results, self._stacks
        status, rewards = results["status"].copy(), results["rewards"].copy()
        stacks.push(results["after"], np.arange(len(status)))
        after, sights = self._view_of(results["after"], stacks.rows.copy()), results["after"]
        if len(ended := np.flatnonzero(status != IN_PLAY)):
            stacks.push(results["first"][ended], ended, anew=True)
            sights[ended] = results["first"][ended]
            if (status[ended] != self.spec.dropped).any():
                self._losses_in_a_row = 0
        self._view = self._view_of(sights, stacks.rows)
        team_rewards = np.broadcast_to(rewards.sum(axis=1)[:, None, None], (*rewards.shape, 1))
        return Step(after, rewards, status, team_rewards, pays_inactive=True)

    def retire(self, chosen: np.ndarray) -> None:
        self._retired |= chosen

    def checksum(self) -> int:
        return 0  # no other rank has a copy of the matches

    def state(self) -> State:
        return {}

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for runner in self._runners:
                stack.callback(runner.close)
                runner.start_closing()

    def _view_of(self, sights: np.ndarray, rows: np.ndarray) -> View:
        states = sights["state"][:, None].repeat(self.spec.seats, axis=1) if self.spec.true_state_size else None
        return View(rows, None, sights["active"].copy(), states, sights["cut_short"].copy())

    def _start(self, share: np.ndarray) -> MatchRunner:
        return self._new_runner([[*self._seed, match, self._losses] for match in share.tolist()])

    def _collect(self) -> None:
        """A worker that is lost is replaced, and its matches begin new episodes."""
        for index, share in enumerate(self._shares):
            losses = self._losses
            while True:
                try:
                    self._results[share] = self._runners[index].receive()
                    break
                except WorkerLost as loss:
                    self._runners[index].close()
                    self._count_loss(loss, len(share))
                    self._runners[index] = self._start(share)
            if self._losses > losses:
                self._results["status"][share] = self.spec.dropped

    def _count_loss(self, loss: WorkerLost, matches: int) -> None:
        self._losses += 1
        self._losses_in_a_row += 1
        what = f"A worker of --env {self.spec.name} {loss}"
        if self._losses_in_a_row >= _MOST_LOSSES_IN_A_ROW:
            raise GameLostError(
                f"{what}. That is {self._losses_in_a_row} lost with no episode in between. Mend the game, or if it is "
                "only slow, raise --env-timeout.",
                exit_code=1,
                leads=True,
            )
        log.warning(f"{what}. It is replaced, and its {matches} episode(s) are dropped.")
