"""The measured figures of results.md, the README and the tutorials."""

import re
from collections.abc import Iterable, Sequence

from hfo_marl.analysis.tables import aligned
from tools.markdown import as_code, table
from tools.recorded import load, rows_by, source

_OPPONENTS = {"Helios": "Helios", "WrightEagleBASE": "WrightEagleBASE", "base": "`base`"}
_TEAMS = ("1v1", "2v2", "3v3", "4v5")


def _sourced(name: str, headings: Sequence[str], rows: Iterable[Sequence[object]], remark: str = "") -> str:
    return f"{table(headings, rows)}\n\n{remark} {source(name)}".replace("\n ", "\n")


def _match(team: str, opponent: str) -> dict:
    return next(row for row in rows_by("shipped_teams", "team")[team] if row["opponent"] == opponent)


def headline() -> str:
    rows = (
        [label, *(f"{_match(team, opponent)['upstream']:.2f}" for team in _TEAMS)]
        for opponent, label in _OPPONENTS.items()
    )
    return table(["Goal rate against", *(f"`{team}`" for team in _TEAMS)], rows)


def shipped_teams() -> str:
    result = load("shipped_teams")
    rows = (
        [
            f"`{row['team']}`",
            "An empty goal" if row["team"].endswith("v0") else _OPPONENTS[row["opponent"]],
            row["episodes"],
            f"**{row['upstream']:.3f}**",
            f"{row['simulator']:.3f}",
            "" if row["team"].startswith("1") or "defense" in row["team"] else f"{row['long_passes']:.1f}",
        ]
        for row in sorted(result["rows"], key=lambda row: ("defense" in row["team"], row["team"]))
    )
    own = " and ".join(f"{row['upstream']:.2f} at {row['scenario']}" for row in result["helios_against_itself"][::-1])
    lost = sum(row["lost_episodes"] for row in result["rows"])
    return _sourced(
        "shipped_teams",
        ["Team", "Opponent", "Episodes", "Upstream", "Simulator", "Passes"],
        rows,
        f"For comparison, Helios's attackers score {own} against its own defense, over "
        f"{result['helios_against_itself'][0]['episodes']} episodes. Episodes that were played again, as a player "
        f"crashed: {lost}.",
    )


def default_run() -> str:
    result = load("default_run")
    headings = ["Seed", "To 0.95", "Whole run", "Best policy", "Its steps to goal", "On upstream", "Last policy"]
    rows = (
        [
            row["seed"],
            f"{row['seconds_to_score']:.0f} s",
            f"{row['seconds']:.0f} s",
            f"{row['best']:.4f}",
            f"{row['steps_to_goal']:.1f}",
            f"{row['upstream']:.3f}",
            f"{row['last']:.4f}",
        ]
        for row in result["rows"]
    )
    memory = max(row["memory_mb"] for row in result["rows"])
    remark = f"The first run ever also compiles for {result['seconds_compiling']:.0f} s. A rank needs {memory:.0f} MB."
    return _sourced("default_run", headings, rows, remark)


def learning(study: str) -> str:
    def scores(runs: list[dict]) -> str:
        return ", ".join(f"{run['score']:.{3 if abs(run['score']) <= 1 else 0}f}" for run in runs)

    def on_upstream(runs: list[dict]) -> str:
        return "; ".join(f"{_OPPONENTS[team]} {rate:.3f}" for run in runs for team, rate in run["upstream"].items())

    heading, result = ("On upstream, against", on_upstream) if study == "upstream" else ("Result", scores)
    rows = (
        [
            name,
            f"`{runs[0]['flags']}`",
            f"{runs[0]['steps'] / 1e6:.2g}M",
            result(runs),
        ]
        for name, runs in rows_by(study, "name").items()
    )
    return _sourced(study, ["", "Flags", "Steps", heading], rows)


def skills() -> str:
    by_agreement: dict[str, list[str]] = {}
    for row in sorted(load("skills")["rows"], key=lambda row: -row["agreement"]):
        by_agreement.setdefault(f"{row['agreement']:.0%}", []).append(row["skill"])
    return _sourced("skills", ["Skills", "Agreement"], ([as_code(names), one] for one, names in by_agreement.items()))


def simulator_speed() -> str:
    speeds = load("simulator_speed")["rows"]
    rows = (
        [
            row["scenario"] + ", high-level" * row["high_level"],
            *(f"{rate / 1000:,.0f}k" for rate in row["by_matches"].values()),
            f"{row['upstream']:,.0f}",
            f"{round(max(row['by_matches'].values()) / row['upstream'], -1):,.0f}",
        ]
        for row in speeds
    )
    batches = (f"{int(size):,} at once" for size in speeds[0]["by_matches"])
    return _sourced("simulator_speed", ["Steps a second", *batches, "Upstream", "Best ratio"], rows)


def learning_speed() -> str:
    rows = (
        [row["what"], f"{row['rates'][0]:,.0f}", row["beside"], f"{row['rates'][1]:,.0f}", f"{row['ratio']:.2f}"]
        for row in load("learning_speed")["rows"]
    )
    return _sourced("learning_speed", ["", "A second", "Beside", "A second", "Ratio"], rows)


def _command(tutorial: str, name: str) -> dict:
    return next(row for row in load(tutorial)["rows"] if row["command"].split()[1] == name)


def adapting() -> str:
    adapt = _command("tutorial_real_team", "adapt")
    first, *_, closing = re.findall(r"(\d\.\d+) \((?:95%: )?(\S+ to [\d.]+)\)", "\n".join(adapt["printed"]))
    cells = [*("{} ({})".format(*rate) for rate in (first, closing)), f"{adapt['seconds'] / 60:.1f}"]
    return _sourced("tutorial_real_team", ["Before (95%)", "After, over 500 episodes", "Minutes of `adapt`"], [cells])


def rounds_printed() -> str:
    lines = _command("tutorial_real_team", "adapt")["printed"]
    return "\n".join(["```text", *(line for line in lines if re.match(r"round| +\d", line)), "```"])


def analysis_printed() -> str:
    """The first table, in as many columns as fit on the page, and the tests."""
    summary, _, tests, *_ = "\n".join(_command("tutorial", "analyze")["printed"]).split("\n\n")
    cells = [re.split("  +", line) for line in summary.splitlines()]
    shown = [index for index, name in enumerate(cells[0]) if not re.match("steps$|interquartile|conditions", name)]
    return f"```text\n{aligned([[row[index] for index in shown] for row in cells])}\n\n{tests}\n```"
