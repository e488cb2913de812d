"""The ways to name a scripted team: one of upstream's, a script, a file that starts a real team, or fitted models."""

from hfo_marl.game import rules

TEAMS = ("base", "helios")  # upstream has their programs, and the simulator their models
SPARRING = ("press", "mark", "tackle")  # rule-based defenses that only the simulator has
SCRIPTS = {rules.OFFENSE: TEAMS, rules.DEFENSE: (*TEAMS, *SPARRING)}  # who can play for a side's agents there
BUILT_IN_GUESTS = (*TEAMS, *SPARRING, "frozen")  # what --opponent and --teammate may name in place of a run
TEAM_OPTIONS = {rules.OFFENSE: "offense_team", rules.DEFENSE: "defense_team"}


def is_team_file(name: object) -> bool:
    """Whether a team is named by a file that says how to start its programs."""
    return isinstance(name, str) and name.lower().endswith(".toml")


def models_in(name: str) -> list[str]:
    """The models that a name lists, or none if it is no such list. A path may have commas of its own."""
    models, pieces = [], []
    for piece in name.split(","):
        pieces.append(piece)
        if (model := ",".join(pieces).strip()).lower() in TEAMS or model.lower().endswith(".npz"):
            models.append(model.lower() if model.lower() in TEAMS else model)
            pieces.clear()
    return [] if pieces else models


def is_only_a_model(name: str) -> bool:
    """Whether a name is of models, and of no team that upstream could play."""
    return name not in TEAMS and bool(models_in(name))


def _team_named(text: str, scripts: tuple[str, ...]) -> str:
    if text.lower() in scripts:
        return text.lower()
    if is_team_file(text):
        return text
    if models := models_in(text):
        return ",".join(models)
    raise ValueError(f"one of {', '.join(scripts)}, a real team's FILE.toml, or models such as base,MODEL.npz")


def offense_named(text: str) -> str:
    """Returns the name in its stored form. A ValueError says what is wanted."""
    return _team_named(text, SCRIPTS[rules.OFFENSE])


def defense_named(text: str) -> str:
    """As `offense_named`."""
    return _team_named(text, SCRIPTS[rules.DEFENSE])
