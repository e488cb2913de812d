"""What `adapt` keeps in a run's folder beside the run: its options, its rounds and its recordings.

The run's `evaluations.npy` has the rounds' results against the real team, and its `result.json` also `best_on_model`.
With several teams a result is that of all episodes, with each team's under `by_opponent`, and `fit` has keys such as
`helios/keeper`.

Files:
    adapt.png: Both goal rates, round by round.
    adapt.json: `options`, and for each of the `rounds` its `step`, `seconds`, the results `real` and `model` as
        `evaluate --json` gives them, and the model's `fit`.
    defense_team.npz, offense_team.npz: The newest model.
    snapshots/: Each round's policy.
    recordings/: The episodes against the team, at about 10 kB each, which `fit-team` reads. Several teams have a folder
        each.
"""

import dataclasses
from pathlib import Path
from typing import Any

from hfo_marl.config.declaring import option
from hfo_marl.runs.folder import RunFolder, read_json, write_json
from hfo_marl.system.files import DamagedFileError

_FORMAT = 1
USUAL_ROUNDS = 20


@dataclasses.dataclass(frozen=True)
class AdaptOptions:
    """Adapting. These may all change on --resume"""

    rounds: int | None = option(None, f"Stop after so many. Default: {USUAL_ROUNDS}, without --max-seconds.", low=1)
    max_seconds: float | None = option(None, "End by about this time in all, with the closing evaluation.", low=1e-3)
    round_episodes: int = option(200, "Episodes against each real team in a round.", low=4, high=100_000)
    servers: int | None = option(None, "Servers at once. Default: one for each core, from 2 to 8.", low=1, high=256)
    fit_updates: int = option(2000, "Updates of each of the model's networks in each round.", low=1)


@dataclasses.dataclass
class Round:
    """A policy's results. Round 0 has the one that the run began with, and each later one has trained more."""

    step: int
    seconds: float  # since the run began, when they were known
    real: dict[str, Any]  # the summary of its episodes against the team
    model: dict[str, Any] | None  # and against the model, before that learned from them; None if there was none yet
    fit: dict[str, Any]  # how well the model predicts held-out episodes after that, by role or TEAM/ROLE


@dataclasses.dataclass
class Progress:
    """The content of adapt.json."""

    options: AdaptOptions
    rounds: list[Round] = dataclasses.field(default_factory=list)
    seconds: float = 0.0  # spent so far


class AdaptFolder(RunFolder):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.figure = path / "adapt.png"

    def recordings(self, label: str = "") -> list[Path]:
        """With several teams, each has a folder of its own, by its `label`."""
        return sorted((self.path / "recordings" / label).glob("recording-??????.npz"))

    def new_recording(self, label: str) -> Path:
        number = max((int(path.stem[-6:]) for path in self.recordings(label)), default=0) + 1
        (folder := self.path / "recordings" / label).mkdir(exist_ok=True, parents=True)
        return folder / f"recording-{number:06d}.npz"

    def write_progress(self, progress: Progress) -> None:
        write_json(self.rounds, {"format": _FORMAT, **dataclasses.asdict(progress)})

    def read_progress(self) -> Progress:
        stored = read_json(self.rounds, _FORMAT)
        try:
            rounds = [Round(**one) for one in stored["rounds"]]
            return Progress(AdaptOptions(**stored["options"]), rounds, float(stored["seconds"]))
        except (KeyError, TypeError, ValueError):
            raise DamagedFileError(f"{self.rounds} is damaged. Restore the file.") from None
