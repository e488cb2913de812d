"""Formation files for upstream's client, where it was installed without its own.

The client refuses to start without them, but only mid- and high-level actions use them.
"""

from pathlib import Path

from hfo_marl.system.paths import cache_home, write_once

_FILES = """before-kick-off normal-formation defense-formation offense-formation goal-kick-opp goal-kick-our
    goalie-catch-opp goalie-catch-our kickin-our-formation setplay-opp-formation setplay-our-formation
    indirect-freekick-opp-formation indirect-freekick-our-formation"""


def placeholder_formations() -> Path:
    """Returns a folder for the client's `config_dir`, with all players in a row."""
    folder = cache_home() / "formations"
    folder.mkdir(exist_ok=True)
    players = (
        f"{shirt} {'Goalie' if shirt == 1 else 'CenterForward'} -20 {3 * shirt - 18}\n" for shirt in range(1, 12)
    )
    text = "Formation Static\n" + "".join(players)
    for name in _FILES.split():
        write_once(folder / f"{name}.conf", text.encode())
    return folder
