"""What an algorithm, a reward and an intrinsic reward have in common: hyper-parameters and logged values."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from hfo_marl.errors import InputError, suggestion

Built = TypeVar("Built", bound="Part")
# Names of options with spaces between them, whether they have no effect on a run, and why, such as "without --env".
IdleOptions = Iterator[tuple[str, bool, str]]


@dataclasses.dataclass
class Hyperparameter:
    """An option that a class declares."""

    kind: type
    default: Any
    help: str
    low: float
    high: float
    choices: Sequence[str]
    is_built_in: bool = False  # if so every run has it, whichever class is in use

    def __set_name__(self, owner: type, name: str) -> None:
        self.is_built_in = owner.__module__.startswith("hfo_marl.algorithms.")

    def __get__(self, part: object, owner: type) -> Any:
        """The default. A value that `build` has put on the instance takes precedence."""
        return self.default


def hyperparameter(
    default: Any, help: str = "", *, low: float = -math.inf, high: float = math.inf, choices: Sequence[str] = ()
) -> Any:
    """Declares an option in a class's body. `weight = hyperparameter(0.5)` gives `--weight` and `self.weight`.

    The default sets its type: bool, int, float or str. `low` and `high` bound a number, and `choices` lists texts. It
    is also a key in TOML and a keyword of `run_training`, and is set before `__init__` runs. A run stores its value,
    which cannot change on --resume.

    Its name must be no built-in option's, such as `alpha` or `beta`, and must not begin with `_` or `no_`. Classes of
    one run that declare the same name and default share the value.
    """
    if type(default) not in (bool, int, float, str):
        raise InputError(f"A hyper-parameter's default must be a bool, an int, a float or a str, not {default!r}.")
    return Hyperparameter(type(default), default, help, low, high, tuple(choices))


def hyperparameters_of(part: type) -> dict[str, Hyperparameter]:
    """A subclass that assigns a plain value to one changes its default."""
    found: dict[str, Hyperparameter] = {}
    for base in reversed(part.__mro__):
        for name, value in vars(base).items():
            if isinstance(value, Hyperparameter):
                found[name] = value
            elif name in found:
                found[name] = dataclasses.replace(found[name], default=value)
    return found


def name_of(part: type) -> str:
    return f"{part.__module__}:{part.__name__}"


class Recorder:
    """Averages the values that a part logs, until they are taken."""

    def __init__(self, names: Sequence[str]) -> None:
        self.sums = {name: np.zeros(2) for name in names}  # of the elements, and their count
        self._is_muted = False

    def add(self, name: str, values: Any) -> None:
        if not self._is_muted:
            values = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values, dtype=np.float64)
            self.sums[name] += values.sum(), values.size

    def take_means(self) -> dict[str, float]:
        """NaN for a value that was not logged since the last call."""
        means = {name: total / count if count else math.nan for name, (total, count) in self.sums.items()}
        for sums in self.sums.values():
            sums[:] = 0
        return means

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        self._is_muted = True
        try:
            yield
        finally:
            self._is_muted = False


class Part:
    """The base of an algorithm, a reward, an intrinsic reward and a class of starts."""

    logged_values: ClassVar[Sequence[str]] = ()  # the names that `log` takes; each becomes a column of progress.npy

    @classmethod
    def logged_values_for(cls, settings: Mapping[str, Any]) -> Sequence[str]:
        """`logged_values`, unless a subclass has names that depend on the run's options."""
        return cls.logged_values

    def log(self, **values: Any) -> None:
        """Records numbers, arrays or tensors. A row of the log has the mean of all elements since the row before.

        That is NaN if there were none. What an explorer logs is ignored.
        """
        for name, value in values.items():
            if name not in self.logged_values:
                raise InputError(
                    f"{name_of(type(self))} logs '{name}', which is not among its `logged_values`. Add it there."
                    f"{suggestion(name, self.logged_values)}"
                )
            recorder_of(self).add(name, value)


def recorder_of(part: Part) -> Recorder:
    """Makes the recorder on first use, as a user's subclass may not call `super().__init__`."""
    if "_part_recorder" not in vars(part):
        vars(part)["_part_recorder"] = Recorder(part.logged_values)
    return vars(part)["_part_recorder"]


def build(part: type[Built], values: Mapping[str, Any], *arguments: Any) -> Built:
    """Makes a part whose hyper-parameters have the run's values already in its `__init__`."""
    built = part.__new__(part)
    vars(built).update({name: values[name] for name in hyperparameters_of(part) if name in values})
    type(built).__init__(built, *arguments)
    return built


def checked_result(part: Part, method: str, result: Any, *shape: int, finite: Any = ..., hint: str = "") -> np.ndarray:
    """Returns what a part's method gave as an array, or says what is wrong. `finite` indexes what must be, if any."""
    array = np.asarray(result)
    if array.shape != shape or array.dtype.kind not in "biuf":
        got = f"shape {array.shape}" if array.dtype.kind in "biuf" else f"a {type(result).__name__}"
        raise InputError(f"{name_of(type(part))}.{method} must return numbers of shape {shape} here, not {got}.{hint}")
    if finite is not None and not np.isfinite(array[finite]).all():
        raise FloatingPointError(f"{name_of(type(part))}.{method} returned NaN or infinity")
    return array
