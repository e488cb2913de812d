"""`Config`, which holds a run's values of all options, and the index of those options."""

import dataclasses
import functools
from typing import Any

from hfo_marl.config.game_options import EnvOptions, MatchOptions
from hfo_marl.config.learning_options import ExplorationOptions, LearningOptions, MemoryOptions, SelfPlayOptions
from hfo_marl.config.lineup import Lineup
from hfo_marl.config.run_options import ApexOptions, RunOptions, ServerOptions

# The options whose classes may declare hyper-parameters.
PARTS = ("algorithm", "reward", "intrinsic", "starts", "eval_starts")
CLASS_OPTIONS = (*PARTS, "network", "optimizer", "head")
HYPERPARAMETERS = "hyperparameters"  # where stored settings have those, apart from the built-in options
RETIRED = ("whole_episodes", "sharp_defenders", "rate_near_starts")  # what `Config.retired` may hold


@dataclasses.dataclass(frozen=True)
class Config:
    """All settings of a run, each checked."""

    match: MatchOptions
    run: RunOptions
    learning: LearningOptions
    exploration: ExplorationOptions
    server: ServerOptions
    apex: ApexOptions
    league: SelfPlayOptions
    env: EnvOptions
    memory: MemoryOptions
    hyperparameters: dict[str, Any]  # those of users' classes
    retired: dict[str, Any]  # how a stored run began, where no option says that any more

    @functools.cached_property
    def lineup(self) -> Lineup:
        """Who plays, if the game is HFO."""
        return Lineup.of(self.settings())

    @property
    def eval_backend(self) -> str:
        return self.run.eval_backend or self.run.backend

    def settings(self) -> dict[str, Any]:
        """Every built-in option by name, and the hyper-parameters, if there are any, under HYPERPARAMETERS."""
        built_in = {name: value for group in GROUPS for name, value in vars(getattr(self, group)).items()}
        return built_in | self.retired | ({HYPERPARAMETERS: dict(self.hyperparameters)} if self.hyperparameters else {})


GROUPS: dict[str, Any] = {
    field.name: field.type for field in dataclasses.fields(Config) if dataclasses.is_dataclass(field.type)
}
FIELDS = {field.name: field for group in GROUPS.values() for field in dataclasses.fields(group)}
assert len(FIELDS) == sum(len(dataclasses.fields(group)) for group in GROUPS.values()), "two options have one name"


def names_in(group: type, but: str = "") -> str:
    """The names of a group's options, with spaces between them."""
    return " ".join(field.name for field in dataclasses.fields(group) if field.name != but)
