"""What each built-in algorithm declares: its options, defaults and abilities. `agents/` has its networks and update.

Launchers read these classes, so nothing here imports torch. A class with an `algorithm_name` is found by itself.
"""

import importlib
import pkgutil

from hfo_marl.algorithms.algorithm import Algorithm

_MODULES = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]

ALGORITHMS: dict[str, type[Algorithm]] = {
    member.algorithm_name: member
    for module in _MODULES
    for member in vars(module).values()
    if isinstance(member, type) and issubclass(member, Algorithm) and "algorithm_name" in vars(member)
}
