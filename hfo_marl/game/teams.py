"""The ways to name scripted teams: upstream's, a script, a file that starts a real team, a fitted model, or a list."""

from pathlib import Path

from hfo_marl.game import rules

TEAMS = ("base", "helios")  # upstream has their programs, and the simulator their models
# The simulator also has those two's attackers with varied habits, and a model of WrightEagleBASE's defense.
MODELS = {rules.OFFENSE: (*TEAMS, "varied"), rules.DEFENSE: (*TEAMS, "wrighteagle")}
SHIPPED_MODELS = (*TEAMS, "varied", "wrighteagle")
SPARRING = ("press", "mark", "tackle")  # rule-based defenses that only the simulator has
SCRIPTS = {rules.OFFENSE: TEAMS, rules.DEFENSE: (*TEAMS, *SPARRING)}  # who can play for a side's agents there
BUILT_IN_GUESTS = (*TEAMS, *SPARRING, "frozen")  # what --opponent and --teammate may name in place of a run
TEAM_OPTIONS = {rules.OFFENSE: "offense_team", rules.DEFENSE: "defense_team"}


def teams_in(name: object) -> list[str]:
    """The teams that a name lists with commas, or none if it is no such list. A path may have commas of its own."""
    teams, pieces = [], []
    for piece in str(name).split(","):
        pieces.append(piece)
        is_built_in = (team := ",".join(pieces).strip()).lower() in (*SHIPPED_MODELS, *SPARRING)
        if is_built_in or team.lower().endswith((".npz", ".toml")):
            teams.append(team.lower() if is_built_in else team)
            pieces.clear()
    return [] if pieces else teams


def has_team_file(name: object) -> bool:
    """Whether a team, or any in a list, is named by a file that says how to start its programs."""
    return any(team.lower().endswith(".toml") for team in teams_in(name))


def models_in(name: str) -> list[str]:
    """The teams that a name lists, if the simulator has a model for each."""
    teams = teams_in(name)
    return teams if all(team in SHIPPED_MODELS or team.lower().endswith(".npz") for team in teams) else []


def is_only_a_model(name: str) -> bool:
    """Whether a name is of models, and of no team that upstream could play."""
    return name not in TEAMS and bool(models_in(name))


def plays_on_upstream(name: str) -> bool:
    return name in TEAMS or (has_team_file(name) and len(teams_in(name)) == 1)


def labelled(name: str) -> dict[str, str]:
    """A list's teams by short names, which differ. They name a result's rows, columns and folders."""
    teams: dict[str, str] = {}
    for team in teams_in(name):
        label = Path(team).stem
        while label in teams or (label != team and label in (*SHIPPED_MODELS, *SPARRING)):
            label += "_"
        teams[label] = team
    return teams


def _team_named(text: str, side: int) -> str:
    teams, names = teams_in(text), dict.fromkeys(MODELS[side] + SCRIPTS[side])
    if teams and all(team in names or "." in team for team in teams):
        return ",".join(teams)
    raise ValueError(f"one of {', '.join(names)}, a real team's FILE.toml, or models such as base,MODEL.npz")


def offense_named(text: str) -> str:
    """Returns the name in its stored form. A ValueError says what is wanted."""
    return _team_named(text, rules.OFFENSE)


def defense_named(text: str) -> str:
    """As `offense_named`."""
    return _team_named(text, rules.DEFENSE)
