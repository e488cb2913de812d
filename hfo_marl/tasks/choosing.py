"""The game that a run's settings name. Launchers ask for HFO's spec, so that imports neither torch nor Numba."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hfo_marl.config import Config
from hfo_marl.game.spec import spec_of
from hfo_marl.specs import HFO, GameSpec

if TYPE_CHECKING:
    from hfo_marl.tasks.game import Task


def spec_for(config: Config) -> GameSpec:
    return spec_of(config.match.build()) if config.run.game == HFO else task_for(config).spec


def task_for(config: Config, guests: Mapping[str, Any] | None = None) -> "Task":
    """`guests` are those of `runs.guests.load_guests`. Without them, their players stand still."""
    if config.env.env is not None:
        from hfo_marl.tasks.gym.task import EnvTask, reads_state

        return EnvTask(config.env, reads_state(config.learning))
    if config.run.game != HFO:
        from hfo_marl.tasks.diagnostic import DiagnosticTask

        return DiagnosticTask(config.run.game)
    from hfo_marl.tasks.hfo.game import HfoTask
    from hfo_marl.tasks.hfo.guests import guest_of

    backend, reward = config.run.backend, config.learning.reward
    parts = (config.server, reward, config.hyperparameters, config.eval_backend)
    names = config.guest_names()
    seated = {side: guest_of(name, (guests or {}).get(role)) for role, side, name in config.guests() if side in names}
    return HfoTask(
        config.match.build(),
        backend,
        *parts,
        wants_true_state=config.learning.central_critic,
        guests=seated,
        guest_names=names,
        self_play=config.league.self_play,
        grow_goals=config.learning.grow_goals,
        shortest_pass=config.run.shortest_pass,
    )
