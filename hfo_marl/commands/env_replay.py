"""`hfo-marl replay` for a game of --env: a GIF of its own images."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from hfo_marl.analysis.gifs import LAST_FRAME_MILLISECONDS, Frame, write_gif
from hfo_marl.commands.playing import EvalSetup, open_game
from hfo_marl.errors import InputError
from hfo_marl.evaluation.episodes import PlayedStep, play
from hfo_marl.specs import IN_PLAY, GameSpec
from hfo_marl.system.files import replacing
from hfo_marl.tasks.gym.task import EnvTask

_SMALLEST, _LARGEST = 256, 640  # pixels along the longer side
_FRAMES_A_SECOND, _MOST_FRAMES_A_SECOND = 15, 50  # browsers slow down anything faster


class _Camera:
    """Collects a game's images, scaled for a GIF."""

    def __init__(self, spec: GameSpec) -> None:
        self.total_reward = 0.0
        self._images: list[np.ndarray] = []
        self._milliseconds = 0
        self._spec = spec
        self._size: tuple[int, int] | None = None

    def __call__(self, env: Any, sight: np.ndarray) -> None:
        rate = getattr(env, "metadata", {}).get("render_fps") or _FRAMES_A_SECOND
        self._milliseconds = round(1000 / min(rate, _MOST_FRAMES_A_SECOND))
        image = Image.fromarray(self._pixels(env, sight)).convert("RGB")
        if self._size is None:
            side = max(image.size)
            scale = _LARGEST / side if side > _LARGEST else -(-_SMALLEST // side)
            self._size = max(1, round(scale * image.width)), max(1, round(scale * image.height))
        self._images.append(np.asarray(image.resize(self._size, Image.Resampling.BOX)))

    def frames(self, steps: Iterable[PlayedStep]) -> Iterator[Frame]:
        for step in steps:
            yield self._images.pop(0), self._milliseconds  # the last image is the one that the next step begins with
            if step.result.status[0] != IN_PLAY:
                yield self._images.pop(0), LAST_FRAME_MILLISECONDS
            self.total_reward += step.result.rewards.sum()

    def _pixels(self, env: Any, sight: np.ndarray) -> np.ndarray:
        """What the game draws, or else what its agents see, side by side."""
        with contextlib.suppress(NotImplementedError):
            if isinstance(drawn := getattr(env, "render", lambda: None)(), np.ndarray):
                return drawn.astype(np.uint8)
        seen = self._spec.first_group.observations
        if not seen.is_image:
            raise InputError(
                f'{self._spec.name} has no images: it must take render_mode="rgb_array", and its `render` must '
                "then return one. Use `hfo-marl evaluate`."
            )
        frames = np.hstack(list(sight["pixels"].reshape(self._spec.seats, -1, *seen.shape[1:]).transpose(0, 2, 3, 1)))
        return frames if frames.shape[2] == 3 else frames.max(axis=2)


def write_env_gif(setup: EvalSetup, out: Path) -> str:
    """Plays and writes the GIF, and returns what to tell the user."""
    assert isinstance(setup.task, EnvTask)
    if out.suffix.lower() != ".gif":
        raise InputError(f"The page with a player is for HFO. For {setup.task.name}, --out must end in .gif.")
    camera = _Camera(setup.task.spec)
    watched = dataclasses.replace(setup, task=dataclasses.replace(setup.task, watcher=camera), matches=1)
    with open_game(watched) as game:
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as file:
            write_gif(camera.frames(play(setup.player, game, setup.episodes)), file)
    mean = camera.total_reward / setup.episodes
    return f"{setup.task.name}: wrote {setup.episodes} episode(s), with a mean return of {mean:.2f}, to {out}"
