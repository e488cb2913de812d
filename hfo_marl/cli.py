"""The `hfo-marl` command. A subcommand's module is imported only when it runs, as some need torch and some do not."""

import importlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence

import hfo_marl

_SUBCOMMANDS = {
    "train": ("hfo_marl.training.launcher", "Train a team, with a rank for each agent"),
    "evaluate": ("hfo_marl.commands.evaluate", "Measure a trained team's goal rate"),
    "replay": ("hfo_marl.commands.replay", "Write a team's or a log's episodes as a GIF, an HTML player or a game log"),
    "watch": ("hfo_marl.commands.watch", "Watch a run's newest policy while it trains"),
    "report": ("hfo_marl.commands.report", "Write a match report of game logs, or set reports side by side"),
    "adapt": ("hfo_marl.commands.adapt", "Learn a model of a real team, and a team that beats it"),
    "fit-team": ("hfo_marl.commands.fit_team", "Fit a model of a team to game logs"),
    "export": ("hfo_marl.commands.export", "Write a trained team as a package that runs without hfo_marl"),
    "tournament": ("hfo_marl.commands.tournament", "Play trained teams against each other, and rate them"),
    "sweep": ("hfo_marl.commands.sweep", "Train named variants or a grid of settings, on several seeds"),
    "runs": ("hfo_marl.commands.runs", "List a folder's runs, with their state and result"),
    "analyze": ("hfo_marl.commands.analyze", "Turn runs into figures, tables and a report"),
    "serve": ("hfo_marl.server.serve", "Serve the built-in simulator, on upstream's launcher flags"),
    "view": ("hfo_marl.server.viewer", "Open a window on a running server"),
    "legacy": ("hfo_marl.server.legacy", "Run a program written for upstream's Python API"),
    "stand-in": ("hfo_marl.server.stand_in", "Lay out a folder like upstream's checkout, for such a program"),
}


class _Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP has come. Its argument is the signal's number."""


def _ending_tidily(command: Callable[[], int | None]) -> int | None:
    """SIGTERM and SIGHUP unwind a command as Ctrl-C does, so that it removes its drafts and ends its processes."""

    def terminate(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one does not wait
        raise _Terminated(number)

    numbers = (signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    unhandled = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]  # which respects nohup
    try:
        for number in unhandled:
            signal.signal(number, terminate)
        return command()
    except _Terminated as stop:
        return 128 + stop.args[0]
    finally:
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def _dispatch(arguments: Sequence[str]) -> int | None:
    from hfo_marl.errors import InputError, suggestion

    name = arguments[0] if arguments else "--help"
    if name == "--version":
        print(hfo_marl.__version__)
    elif name in ("-h", "--help"):
        lines = (f"  {name:12}{purpose}" for name, (_, purpose) in _SUBCOMMANDS.items())
        print("usage: hfo-marl COMMAND [--help]\n", *lines, sep="\n")
    elif name not in _SUBCOMMANDS:
        raise InputError(f"Unknown command '{name}'.{suggestion(name, _SUBCOMMANDS)}")
    else:
        command = importlib.import_module(_SUBCOMMANDS[name][0])
        return _ending_tidily(lambda: command.main(arguments[1:]))
    return None


def main(arguments: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if arguments is None else arguments
    if words and words[0] == "legacy":
        # PYTHONPATH is then meant for the old program's Python. So nothing more is imported before this point.
        theirs = {os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry}
        sys.path[:] = [entry for entry in sys.path if entry not in theirs]
    from hfo_marl.system.console import run_command

    return run_command(lambda: _dispatch(words))


if __name__ == "__main__":
    sys.exit(main())
