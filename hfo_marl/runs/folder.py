"""Where things lie in a run folder, and its config.json.

Files:
    config.json: See the next table.
    rank<k>/episodes.npy: A row for each episode of seat k, even if one process holds all seats. In self-play, only
        those that its side's learner played.
    rank<k>/progress.npy: A row every --log-every steps.
    evaluations.npy: A row for each evaluation.
    rank<k>/states.npy: The first match's last --state-log-size steps, as of the last checkpoint. With --log-steps it
        has all, and also their `intrinsic_reward`.
    rank<k>/tensorboard/: The columns of progress and evaluations, with a class's own under `method/`. With --log-steps
        also `step/reward`, `step/intrinsic_reward` and `episode/<column>`.
    policy.npz, policy-last.npz: The best policy, and that of the newest checkpoint.
    snapshots/step-<n>.npz: With --snapshot-every: the policy when the run passed step n.
    rank<k>/checkpoints/step-<n>.npz: All that the rank needs to go on. A rank with N seats has them in the first of its
        N folders.
    rank<k>/set-aside/: Files that a resume skipped or replaced. Nothing reads them.
    opponent.npz, teammate.npz, starts.npz, eval_starts.npz, offense_team.npz, defense_team.npz: Copies of the files
        that those options named, so that the originals may go.
    arm.json: In a sweep: the arm's `name`, and its `place` among the arms.
    stage.json: In a sweep's later stage: `init_from` as the sweep has it, and `init_from_weights`.
    curve.png: The learning curve, written when a limit is reached.
    result.json: Written then too: which limit it was, and the totals. `best` is the best policy's result on fresh
        seeds, `best_step` its step, and `chosen_by` the evaluation that chose it. With several opponents a result has
        `by_opponent`. Self-play adds `pools`, with each member's name, rating and loss rate (`loses`).

Keys of config.json:
    format, version, ranks: The format is also that of the logs.
    settings, settings_checksum, typed: Every option, with a class's own under `hyperparameters`; the names of those
        that were given.
    specs: The game's agents, observations and actions.
    columns, progress_columns, evaluation_columns, state_columns, logged_values: Each log's, and which of them an
        algorithm or a user's class logs.
    software: An entry for the start, and one for each resume under other software. Each has the versions `hfo_marl`,
        `python` and `libraries`, and git's `commit` and `modified`, also as `project_commit` and `project_modified` for
        the working folder.
    fingerprints: Of users' code and named policies, with a further entry for each resume after an edit.
"""

import contextlib
import errno
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import hfo_marl
from hfo_marl.config.declaring import flag
from hfo_marl.errors import InputError
from hfo_marl.runs import columns, upgrade
from hfo_marl.runs.fingerprints import with_this_start
from hfo_marl.runs.software import current_software
from hfo_marl.specs import HFO, GameSpec
from hfo_marl.system.console import log
from hfo_marl.system.files import (
    DamagedFileError,
    UnreadableFileError,
    check_format,
    open_archive,
    replacing,
    set_aside,
)

FORMAT = 1
POLICY_FORMAT = 3  # format 1 has no specs, and MLPs only; format 2 has no observation statistics
ATTEMPT_MARK = "=== The sweep starts this run. ===\n"  # in its `output`
_NO_LOCKS_HERE = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EINVAL)
_LOCK_SECONDS = 0.1  # to wait for a lock: far longer than `is_running` holds one


class Arm(NamedTuple):
    """A named variant in a sweep's file."""

    name: str
    place: int  # among the file's arms


class RunFolder:
    """The paths in a run's folder, and the reading and writing of its JSON files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.json"
        self.evaluations = path / "evaluations.npy"
        self.policy = path / "policy.npz"  # the best
        self.last_policy = path / "policy-last.npz"
        self.snapshot_folder = path / "snapshots"
        self.curve = path / "curve.png"
        self.result = path / "result.json"  # the totals, once the run has reached a limit
        self.rounds = path / "adapt.json"  # only a run of `hfo-marl adapt` has it
        self.arm = path / "arm.json"  # a sweep with named arms writes it before the run starts
        self.stage = path / "stage.json"  # and this, if each of its seeds starts from a run of its own

    @property
    def output(self) -> Path:
        """Where a sweep keeps what the run printed."""
        return Path(f"{self.path if self.path.name else self.path.absolute()}.log")

    def snapshot(self, step: int) -> Path:
        return step_file(self.snapshot_folder, step)

    def snapshot_steps(self) -> list[int]:
        return steps_in(self.snapshot_folder)

    def copy_of(self, option: str) -> Path:
        """The run's copy of the policy, the model of a team or the drill that an option names."""
        return self.path / f"{option}.npz"

    def rank(self, rank: int) -> Path:
        """A rank's folder. A process that holds all seats logs each where that seat's own rank would."""
        return self.path / f"rank{rank}"

    def log(self, rank: int, table: str) -> Path:
        return self.evaluations if table == "evaluations" else self.rank(rank) / f"{table}.npy"

    def checkpoint_steps(self) -> list[int]:
        return steps_in(self.rank(0) / "checkpoints")

    def events(self, rank: int) -> Path:
        return self.rank(rank) / "tensorboard"

    def aside(self, rank: int) -> Path:
        """The folder for what a resume could not use, or would have overwritten."""
        return self.rank(rank) / "set-aside"

    def lock_file(self, rank: int) -> Path:
        return self.rank(rank) / "lock"

    def ranks(self) -> list[int]:
        """The ranks that have a folder here."""
        names = (re.fullmatch(r"rank(0|[1-9][0-9]*)", path.name) for path in self.path.glob("rank*/"))
        return sorted(int(name[1]) for name in names if name)

    @contextlib.contextmanager
    def lock(self, rank: int) -> Iterator[None]:
        """Holds a rank's folder for this process. The system frees it if the process dies."""
        import filelock  # only trainers need it

        # A soft lock is a marker file, which `is_running` would not see.
        lock = filelock.FileLock(self.lock_file(rank), _LOCK_SECONDS, thread_local=False, fallback_to_soft=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another trainer is writing {self.path}. Stop it first, or choose another --run-dir."
            ) from None
        except OSError as error:
            if error.errno not in _NO_LOCKS_HERE:
                raise
            log.warning(f"{self.rank(rank)} cannot be locked ({error.strerror}). Start no second trainer on it.")
        try:
            yield
        finally:
            lock.release()

    def is_running(self) -> bool:
        """Whether a trainer holds the first rank's lock. Asking through filelock would need the right to write."""
        import fcntl  # Windows has none, and can still read runs

        try:
            with self.lock_file(0).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def last_error(self) -> str | None:
        """The first error that a sweep's run printed in its latest attempt."""
        output = self.output.read_text(errors="replace") if self.output.is_file() else ""
        return next(
            (line for line in output.rpartition(ATTEMPT_MARK)[2].splitlines() if line.startswith("Error")), None
        )

    def write_arm(self, arm: Arm) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        write_json(self.arm, {"format": FORMAT, **arm._asdict()})

    def read_arm(self) -> Arm | None:
        if not self.arm.exists():
            return None
        with contextlib.suppress(DamagedFileError):
            stored = read_json(self.arm, FORMAT)
            if isinstance(stored.get("name"), str) and isinstance(stored.get("place"), int):
                return Arm(stored["name"], stored["place"])
        raise DamagedFileError(f"{self.arm} is damaged. Run the sweep's command again, which rewrites it.")

    def write_config(
        self,
        settings: dict[str, Any],
        ranks: int,
        launch: str | None,
        names: columns.Columns,
        spec: GameSpec,
        typed: Sequence[str] = (),
    ) -> None:
        earlier = self.read_config() if self.config.is_file() else {}
        software, history = earlier.get("software", []), earlier.get("fingerprints", [])
        current, fingerprints = current_software(), with_this_start(history, settings)
        description = {
            "format": FORMAT,
            "version": hfo_marl.__version__,
            "software": software if software[-1:] == [current] else [*software, current],
            "fingerprints": fingerprints,
            "ranks": ranks,
            "launch": launch,
            "settings": settings,
            "settings_checksum": settings_checksum(settings),
            "typed": list(typed),
            "specs": spec.as_json(),
            "logged_values": columns.logged_values_in(names, spec),
            **{key: names[table] for table, key in columns.CONFIG_KEYS.items()},
        }
        if earlier and earlier["settings"] != self.read_config_to_resume()["settings"]:
            set_aside(self.config, self.aside(0), copy=True)
            log.warning(
                f"the settings in {self.config} were edited. The run goes on with its checkpoint's, and the edited "
                f"file is in {self.aside(0)}. What may change on --resume is given as a flag."
            )
        write_json(self.config, description)
        for option, before in history[-1].items() if history else ():
            if fingerprints[-1].get(option) != before:
                log.info(
                    f"the code of {flag(option)} {settings.get(option)} has changed since this run last trained. "
                    "It goes on with the new code. config.json records both, so `analyze` keeps it apart from others."
                )

    def read_config(self) -> dict[str, Any]:
        """Its settings are as they were stored, so that their checksum holds. `upgrade.stored_config` takes them."""
        if not self.config.is_file():
            raise InputError(f"{self.path} is not a run: it has no config.json. Name a folder that training wrote.")
        description = read_json(self.config, FORMAT)
        for key, kind in {"settings": dict, "ranks": int, **dict.fromkeys(columns.CONFIG_KEYS.values(), list)}.items():
            if not isinstance(description.get(key), kind):
                raise DamagedFileError(f"{self.config} lacks '{key}'. Restore the file.")
        settings = description["settings"]
        is_like_the_first = (settings.get("game", HFO), settings.get("action_set", "low")) == (HFO, "low")
        needed = upgrade.FIRST_COLUMNS if is_like_the_first else columns.IN_EVERY_GAME
        for table, key in columns.CONFIG_KEYS.items():
            lacking = [name for name in needed[table] if name not in description[key]]
            if lacking or not all(isinstance(name, str) for name in description[key]):
                fault = f"lacks '{lacking[0]}'" if lacking else "has something other than names"
                raise DamagedFileError(f"{self.config} {fault} under '{key}'. Restore the file.")
        return upgrade.config_json(description)

    def read_config_to_resume(self) -> dict[str, Any]:
        """config.json, but with the newest checkpoint's settings unless a trainer wrote those that it has.

        A trainer's come first, as they have the flags of a resume that ended before its first checkpoint.
        """
        description = self.read_config()
        if description.get("settings_checksum") != settings_checksum(description["settings"]):
            description["settings"] = self._checkpoint_settings() or description["settings"]
        return description

    def _checkpoint_settings(self) -> dict[str, Any] | None:
        """Those of the newest whole checkpoint. Format 1 has none."""
        for step in reversed(self.checkpoint_steps()):
            path = step_file(self.rank(0) / "checkpoints", step)
            with contextlib.suppress(DamagedFileError), open_archive(path, upgrade.CHECKPOINT_FORMAT) as (header, _):
                return header.get("run", {}).get("settings")
        return None

    def read_spec(self) -> GameSpec | None:
        """The game's spec. The first runs, all of HFO, have none."""
        try:
            return GameSpec.from_json(stored) if (stored := self.read_config().get("specs")) else None
        except (KeyError, TypeError, AttributeError):
            raise DamagedFileError(f"{self.config} has 'specs' that describe no game. Restore the file.") from None

    def read_result(self) -> dict[str, Any]:
        """The content of result.json, or nothing if the run has not finished."""
        if not self.result.exists():
            return {}
        result = read_json(self.result, FORMAT)
        for key, kind in (("stopped_by", str), ("steps", int)):
            if not isinstance(result.get(key), kind):
                raise DamagedFileError(f"{self.result} lacks '{key}'. Resume the run to have it written again.")
        return result

    def read_columns(self) -> columns.Columns:
        description = self.read_config()
        return {table: description[key] for table, key in columns.CONFIG_KEYS.items()}


def step_file(folder: Path, step: int) -> Path:
    return folder / f"step-{step:012d}.npz"


def steps_in(folder: Path) -> list[int]:
    """The steps for which a folder has a `step_file`."""
    # Not a glob, to which a folder that cannot be read looks empty.
    names = [path.name for path in folder.iterdir()] if folder.exists() else []
    return sorted(int(name[5:-4]) for name in names if re.fullmatch(r"step-[0-9]{12}\.npz", name))


def stored_settings(path: Path) -> dict[str, Any]:
    """The settings that a run resumes with, or none if they cannot be read here: only rank 0's machine needs them."""
    try:
        return RunFolder(path).read_config_to_resume()["settings"]
    except InputError:
        return {}


def settings_checksum(settings: dict[str, Any]) -> str:
    """Tells settings that the trainer wrote from edited ones."""
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]


def write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps(content, indent=2).encode() + b"\n")


def read_json(path: Path, newest_format: int) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise UnreadableFileError(path, error) from None
    except (ValueError, RecursionError) as error:
        raise DamagedFileError(f"Cannot read {path}: {error}. Restore the file.") from None
    check_format(path, content, newest_format)
    return content


def read_about(path: Path) -> dict[str, Any]:
    """What a policy file says of its making, read without torch. Is empty if there is no whole policy."""
    if not path.exists():
        return {}
    try:
        with open_archive(path, POLICY_FORMAT) as (header, _):
            return header.get("about", {})
    except DamagedFileError:
        return {}
