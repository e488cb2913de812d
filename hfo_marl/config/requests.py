"""Reads a training command from flags, a TOML file or Python's keywords."""

import dataclasses
import functools
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hfo_marl.config import presets
from hfo_marl.config.classes import Fields, declared_options
from hfo_marl.config.options import FIELDS, GROUPS
from hfo_marl.config.parser import Parser
from hfo_marl.config.settings import checked
from hfo_marl.errors import InputError, suggestion
from hfo_marl.system.paths import named_path

StoredSettings = Callable[[Path], Mapping[str, Any]]  # reads those of a run's folder
FileReader = Callable[[Path], dict[str, Any]]


@dataclasses.dataclass(frozen=True)
class Request:
    """A training command: the options that it names, and where the run goes."""

    given: dict[str, Any]  # with a preset spelled out
    run_dir: Path | None = None
    resume: bool = False
    preset: str | None = None
    typed: dict[str, Any] = dataclasses.field(default_factory=dict)  # those of `given` that are not a preset's
    sources: dict[str, str] = dataclasses.field(default_factory=dict)  # of `given`: a preset, a file or a flag
    dry_run: str | None = None  # "text" or "json", if it asks only for its settings
    is_adapting: bool = False  # then the rounds of `hfo-marl adapt` set the schedule

    @classmethod
    def of(
        cls, options: Mapping[str, Any], declared: Fields, run_dir: Path | None = None, resume: bool = False
    ) -> "Request":
        """`declared` are the options that its classes declare."""
        given, preset = checked(options, declared), str(options.get("preset", "")).lower() or None
        typed = {name: value for name, value in given.items() if name in options}
        sources = {name: "flag" if name in typed else f"preset ({preset})" for name in given}
        return cls(given, run_dir, resume, preset, typed, sources)


def add_training_options(parser: Parser, several: bool = False) -> None:
    parser.add_argument("--config", metavar="FILE", type=Path, help="A TOML file of options. Flags override it.")
    parser.add_argument("--preset", metavar="{" + ",".join(presets.NAMED) + "}", help="A named set of defaults.")
    for group in GROUPS.values():
        parser.add_options(str(group.__doc__), dataclasses.fields(group), several)


def add_declared_options(parser: Parser, declared: Fields, several: bool = False) -> None:
    parser.add_options("Hyper-parameters of your own classes", list(declared.values()), several)


def known_flags(parser: Parser, arguments: Sequence[str]) -> dict[str, Any]:
    """A first reading, which finds the classes that may declare further flags."""
    parsed, _ = parser.parse_known_args([word for word in arguments if word not in ("-h", "--help")])
    return {name: value for name, value in vars(parsed).items() if value is not None}


def training_parser() -> Parser:
    parser = Parser(
        prog="python -m hfo_marl.train", usage="[torchrun --nproc_per_node=N | python] -m hfo_marl.train [flags]"
    )
    parser.add_argument("--run-dir", metavar="DIR", help="The run's folder. Default: a new one under agent_log/.")
    parser.add_argument(
        "--resume", nargs="?", const=True, metavar="DIR", help="Go on with this run, or that of --run-dir."
    )
    parser.add_argument("--dry-run", action="store_true", help="Train nothing, and print each setting with its source.")
    parser.add_argument("--json", action="store_true", help="With --dry-run: print one JSON object.")
    add_training_options(parser)
    return parser


def parser_for(
    arguments: Sequence[str], stored: StoredSettings | None = None, read: FileReader | None = None
) -> Parser:
    """With the flags that the command's classes declare. Without `stored`, a resumed run's classes do not count."""
    parser = training_parser()
    add_declared_options(parser, _read(known_flags(parser, arguments), stored, read)[1])
    return parser


def parse_request(arguments: Sequence[str], stored: StoredSettings | None = None) -> Request:
    read = functools.cache(read_toml)  # both readings of the flags need the file, and a pipe can be read only once
    options = vars(parser_for(arguments, stored, read).parse_fully(arguments))
    is_dry, as_json = options.pop("dry_run"), options.pop("json")
    if as_json and not is_dry:
        raise InputError("--json is for --dry-run. A run's results are in its folder: see `hfo-marl runs --json`.")
    dry_run = ("json" if as_json else "text") if is_dry else None
    return dataclasses.replace(request_of(options, stored, read), dry_run=dry_run)


def request_of(
    options: Mapping[str, Any], stored: StoredSettings | None = None, read: FileReader | None = None
) -> Request:
    """`options` are by the flags' names, with `config`, `run_dir` and `resume` among them."""
    given, declared, folder, resume = _read(options, stored, read)
    request = Request.of(given, declared, folder, resume)
    in_file = {name: f"file ({options.get('config')})" for name in request.typed if name not in options}
    return dataclasses.replace(request, sources=request.sources | in_file)


def _read(
    options: Mapping[str, Any], stored: StoredSettings | None, read: FileReader | None
) -> tuple[dict[str, Any], Fields, Path | None, bool]:
    flags = {name: value for name, value in options.items() if value is not None or name in FIELDS}
    path = flags.pop("config", None)
    in_file = (read or read_toml)(path := named_path(path)) if path is not None else {}
    given = in_file | flags
    run_dir, resume = given.pop("run_dir", None), flags.get("resume", False)
    given.pop("resume", None)
    if not isinstance(resume, bool):
        if run_dir is not None and Path(str(run_dir)) != Path(str(resume)):
            raise InputError(f"--resume names {resume} but --run-dir names {run_dir}. Give one folder.")
        run_dir, resume = resume, True
    if resume and run_dir is None:
        raise InputError("--resume needs the run's folder: --resume --run-dir DIR.")
    if isinstance(run_dir, int | float) and not isinstance(run_dir, bool):
        run_dir = str(run_dir)
    try:
        folder = None if run_dir is None else named_path(run_dir)
    except InputError as error:
        raise InputError(f"--run-dir: {error}") from None
    declared = declared_options(given, stored(folder) if stored and resume and folder else {})
    check_keys(path, in_file, [*declared, "run_dir"])
    return given, declared, folder, resume


def check_keys(path: Path | None, options: Iterable[str], further: Iterable[str]) -> None:
    known = [*FIELDS, "preset", *further]
    for name in options:
        if name not in known:
            raise InputError(f"{path} has the unknown key '{name}'.{suggestion(name, known)}")


def read_toml(path: Path) -> dict[str, Any]:
    """Reads a file of options."""
    return options_in(path, parse_toml(path))


def parse_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not in UTF-8. Save it with that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{path} is not valid TOML: {error}. A line reads like: key = "text"') from None


def options_in(path: Path, table: Mapping[str, Any]) -> dict[str, Any]:
    """A file's keys are the flags' names, with hyphens or underscores."""
    options: dict[str, Any] = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if isinstance(value, dict) and not name.endswith("_args"):
            raise InputError(
                f"{path} has a table [{key}]. Write the options at the top level. Only a sweep's file has tables, "
                "one for each arm: [arms.NAME]."
            )
        if name in options:
            raise InputError(f"{path} gives {name} twice. Keep one.")
        options[name] = value
    return options
