"""Episodes as a GIF, or as an HTML page that plays them."""

import html
import json
import math
import string
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hfo_marl.analysis.gifs import LAST_FRAME_MILLISECONDS, Frame
from hfo_marl.game import actions, drawing, events, frames, high_features, rules
from hfo_marl.review.episode import Episode

if TYPE_CHECKING:
    from hfo_marl.review.commentary import Commentator

_PAGE = Path(__file__).with_name("player.html")
_FRAME_MILLISECONDS = 50  # twice as fast as a match
_COMMAND_NAMES = {number: name for name, number in actions.COMMANDS.items()}
# For the commands that have parameters. The others are called by their names.
_WORDINGS = {
    "dash": "dash {0:z.0f} at {1:z.0f}°",
    "turn": "turn {0:z.0f}°",
    "tackle": "tackle at {0:z.0f}°",
    "kick": "kick {0:z.0f} at {1:z.0f}°",
    "kick_to": "kick to ({x:z.1f}, {y:z.1f}) at speed {2:.1f}",
    "move_to": "move to ({x:z.1f}, {y:z.1f})",
    "dribble_to": "dribble to ({x:z.1f}, {y:z.1f})",
    "pass": "pass to {0:.0f}",
    "mark": "mark {0:.0f}",
    "noop": "nothing",
}
_ON_THE_BALL = (actions.KICK_COMMAND, actions.TACKLE_COMMAND, actions.CATCH_COMMAND)


def spaced(name: str) -> str:
    """An ending's or a command's name in words. A stoppage has them already, and perhaps a team's name."""
    return name if " " in name else name.replace("_", " ")


def gif_frames(episodes: Sequence[Episode], name: str) -> Iterator[Frame]:
    for episode in episodes:
        for step, frame in enumerate(episode.frames):
            is_last = step == episode.steps
            caption = f"{name}, episode {episode.number}, step {step}" + f": {spaced(episode.ending)}" * is_last
            image = drawing.draw_match(frame, episode.roster, caption, is_whole=bool(episode.stoppage))
            yield image, LAST_FRAME_MILLISECONDS if is_last else _FRAME_MILLISECONDS


def rounded(values: np.ndarray, digits: int = 2) -> list:
    """For JSON, which has no NaN."""
    return np.where(np.isfinite(values), values.astype(float).round(digits), np.array(None)).tolist()


def worded(command: Sequence[float], side: int) -> str:
    """A command in words. A point is given in metres on the pitch as it is drawn."""
    name, parameters = _COMMAND_NAMES[int(command[0])], command[1:]
    if math.isnan(parameters[0]) and name != "noop":
        return name
    if name in ("dash", "kick"):  # as a server takes them
        parameters = [min(max(parameters[0], -rules.MAX_POWER), rules.MAX_POWER), (parameters[1] + 180) % 360 - 180]
    x = high_features.MIDDLE_X + side * high_features.X_RANGE * parameters[0]
    y = side * high_features.Y_RANGE * parameters[1]
    return _WORDINGS.get(name, spaced(name)).format(*parameters, x=x, y=y)


def _command_of(row: list[float], side: int) -> str:
    """From a player's row in the frame after the step."""
    if math.isnan(number := row[frames.COMMAND]):
        return "is not on the pitch"
    if row[frames.FROZEN] and number == actions.NOOP_COMMAND:
        return "lies after a tackle"
    has_missed = number in _ON_THE_BALL and not row[frames.CONTACT]
    return worded(row[frames.COMMAND : frames.CONTACT], side) + ", misses" * has_missed


def _events_of(episode: Episode, names: Sequence[str]) -> Iterator[tuple[int, str]]:
    """All but the touches, each with the frame in which it has happened. `names` are the players', by row."""
    for step, found in enumerate(episode.events.tolist(), 1):
        who = [names[int(row)] for row in found[: len(events.PLAYER_EVENTS)]]
        kicked = step - int(found[events.KICK_AGE])
        if found[events.PASS]:
            yield kicked, f"{who[events.PASS]} passes {found[events.PASS_LENGTH]:.0f} m to {who[events.RECEIVER]}"
        if found[events.SHOT]:
            result = events.ENDINGS[int(found[events.STOPPED])].removesuffix("_shot")
            yield kicked, f"{who[events.SHOT]} shoots: {result}"
        for column, verb in ((events.TACKLE, "tackles"), (events.INTERCEPTION, "intercepts"), (events.SAVE, "saves")):
            if found[column]:
                yield step, f"{who[column]} {verb}"


def replay_of(episode: Episode, teams: dict[int, str] | None = None, commentator: "Commentator | None" = None) -> dict:
    """What the page plays, as plain values for JSON. `teams` are the names of a full match's."""
    sides, players = [side for side, _ in episode.roster], episode.frames[:, 1:]
    teams = teams or {rules.OFFENSE: "Attacker", rules.DEFENSE: "Defender"}
    names = ["", *(f"{teams[side]} {shirt}" for side, shirt in episode.roster)]
    shown = [frames.X, frames.Y, frames.BODY, frames.CONTACT, frames.FROZEN]
    return {
        "number": episode.number,
        "ending": episode.ending,
        "roster": [[*player, name] for player, name in zip(episode.roster, names[1:], strict=True)],
        "balls": rounded(episode.frames[:, frames.BALL, :2]),
        "players": rounded(players[..., shown], 1),
        "commands": [list(map(_command_of, rows, sides)) for rows in players[1:].tolist()],
        "events": sorted(one for view in (episode, episode.turned) if view for one in _events_of(view, names)),
        "agents": commentator.agents_of(episode) if commentator else [],
    }


def player_page(title: str, replays: Sequence[dict[str, Any]], is_whole: bool) -> str:
    match = {"markings": drawing.markings(is_whole), "circle": drawing.CENTRE_CIRCLE_RADIUS, "isWhole": is_whole}
    match |= {"colours": drawing.COLOURS, "episodes": replays}
    data = json.dumps(match, separators=(",", ":")).replace("<", "\\u003c")  # a team's name must not end the script
    return string.Template(_PAGE.read_text(encoding="utf-8")).substitute(title=html.escape(title), match=data)
