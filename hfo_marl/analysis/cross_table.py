"""A tournament's results, as text, data and a figure."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hfo_marl.analysis import figures, fonts, tables
from hfo_marl.analysis.output_folder import OutputFolder
from hfo_marl.runs.folder import write_json

FORMAT = 1
_Z_95 = 1.96
_LONGEST_NAME = 24


def checked_output(path: Path) -> OutputFolder:
    """Refuses a folder that cannot take a tournament's files."""
    folder = OutputFolder(path, "tournament")
    folder.check(f"tournament.{ending}" for ending in ("json", "csv", "png", "pdf"))
    return folder


@dataclasses.dataclass(frozen=True)
class CrossTable:
    """The goal rate of each offense (a row) against each defense (a column), with their Elo ratings."""

    offenses: Sequence[str]
    defenses: Sequence[str]
    results: Mapping[tuple[int, int], Mapping[str, Any]]  # what `evaluate --json` prints, by row and column
    ratings: np.ndarray  # the rows', then the columns'
    errors: np.ndarray  # their standard errors

    def as_json(self) -> dict[str, Any]:
        rated = [
            {"name": name, "rating": rating, "rating_interval": [rating - _Z_95 * error, rating + _Z_95 * error]}
            for name, rating, error in zip(self._names(), self.ratings.tolist(), self.errors.tolist(), strict=True)
        ]
        facts = ("episodes", "goal_rate", "goal_rate_interval", "outcomes", "lost_episodes")
        return {
            "format": FORMAT,
            **{name: self._any_result[name] for name in ("scenario", "backend", "view")},
            "offenses": rated[: len(self.offenses)],
            "defenses": rated[len(self.offenses) :],
            "matches": [
                {
                    "offense": self.offenses[row],
                    "defense": self.defenses[column],
                    **{name: result[name] for name in facts},
                }
                for (row, column), result in self.results.items()
            ],
        }

    def as_text(self) -> str:
        names, ratings, rows = self._labels(), self._rating_texts(), len(self.offenses)
        lines = [["offense \\ defense", *names[rows:], "rating"]]
        for row in range(rows):
            cells = (self._cell(row, column, " ") for column in range(len(self.defenses)))
            lines.append([names[row], *cells, ratings[row]])
        lines.append(["rating", *ratings[rows:], ""])
        return f"{self._title()}\n{tables.aligned(lines)}"

    def write(self, folder: Path) -> Path:
        """Writes the JSON, the CSV and the figure, and returns the path of the PNG."""
        content = self.as_json()
        ratings = {
            (side, team["name"]): team["rating"] for side in ("offense", "defense") for team in content[f"{side}s"]
        }
        rows = [
            {name: match[name] for name in ("offense", "defense", "episodes", "goal_rate")}
            | dict(zip(("goal_rate_low", "goal_rate_high"), match["goal_rate_interval"], strict=True))
            | {f"{side}_rating": ratings[side, match[side]] for side in ("offense", "defense")}
            | {"lost_episodes": match["lost_episodes"]}
            for match in content["matches"]
        ]
        with checked_output(folder).staging_folder() as staging, figures.styled(self._labels()):
            write_json(staging / "tournament.json", content)
            tables.write_csv(rows, staging / "tournament.csv")
            return folder / figures.save(self._figure(), staging / "tournament").name

    @property
    def _any_result(self) -> Mapping[str, Any]:
        return next(iter(self.results.values()))

    def _title(self) -> str:
        facts = self._any_result
        return (
            f"Goal rate [95%] at {facts['scenario']}, over {facts['episodes']:,} episodes each\n"
            f"on the {facts['backend']} back end, in the {facts['view']} view"
        )

    def _names(self) -> list[str]:
        return [*self.offenses, *self.defenses]

    def _labels(self) -> list[str]:
        helios = "Helios" if self._any_result["backend"] == "hfo" else "Helios model"
        return [helios if name == "helios" else tables.printable(name) for name in self._names()]

    def _rating_texts(self) -> list[str]:
        return [
            f"{round(rating)}" + f" ± {_Z_95 * error:.0f}" * bool(error >= 1)
            for rating, error in zip(self.ratings, self.errors, strict=True)
        ]

    def _cell(self, row: int, column: int, gap: str) -> str:
        if (result := self.results.get((row, column))) is None:
            return "-"
        low, high = result["goal_rate_interval"]
        return f"{result['goal_rate']:.3f}{gap}[{low:.3f}, {high:.3f}]"

    def _figure(self) -> Figure:
        rates = np.full((len(self.offenses), len(self.defenses)), np.nan)
        for cell, result in self.results.items():
            rates[cell] = result["goal_rate"]
        rows, columns = rates.shape
        figure = Figure(figsize=(max(5.0, 2.6 + 1.15 * columns), 1.9 + 0.55 * rows), layout="constrained")
        axes = figure.subplots()
        figure.colorbar(axes.imshow(rates, cmap="Blues", vmin=0, vmax=1, aspect="auto"), label="Goal rate")
        for (row, column), rate in np.ndenumerate(rates):
            colour = "white" if rate > 0.6 else "black"
            axes.text(column, row, self._cell(row, column, "\n"), ha="center", va="center", fontsize=8, color=colour)
        # A run's path tells most at its end.
        names = [name if len(name) <= _LONGEST_NAME else "…" + name[1 - _LONGEST_NAME :] for name in self._labels()]
        labels = [f"{fonts.drawable(name)}\n{rating}" for name, rating in zip(names, self._rating_texts(), strict=True)]
        axes.set_yticks(range(rows), labels[:rows])
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if max(map(len, names[rows:])) > 14 else {}
        axes.set_xticks(range(columns), labels[rows:], **slant)
        axes.set(xlabel="Defense, with its Elo rating", ylabel="Offense")
        axes.set_title(self._title(), fontsize=9)
        return figure
