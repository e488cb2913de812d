"""What changes with a run's step. It goes by stored settings, so raising a limit on a resume changes no schedule."""

import dataclasses
import math
import operator
from collections.abc import Mapping

from hfo_marl.config import Config, RunOptions, parse_condition
from hfo_marl.errors import InputError, suggestion
from hfo_marl.runs import columns

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


@dataclasses.dataclass
class Counters:
    steps: int = 0
    episodes: int = 0


def epsilon(config: Config, step: int) -> float:
    options = config.exploration
    if step < config.learning.warmup_steps and not config.run.init_from:
        return 1.0
    if not options.epsilon_greedy:
        return 0.0
    done = min(1.0, max(0, step - config.learning.warmup_steps) / options.epsilon_steps)
    return options.epsilon_start + done * (options.epsilon_final - options.epsilon_start)


def lr_scale(config: Config, counters: Counters) -> float:
    """The factor on the learning rates: a cosine decay."""
    options = config.learning
    spans = (counters.steps, options.lr_decay_steps), (counters.episodes, options.lr_decay_episodes)
    done = max((min(1.0, count / span) for count, span in spans if span), default=0.0)
    return decayed(options.lr_final_share, done)


def decayed(final: float, done: float) -> float:
    """Falls from 1 to `final` along a cosine, as the share that is `done` goes from 0 to 1."""
    return final + (1 - final) * (1 + math.cos(math.pi * done)) / 2


def crossed(interval: int, earlier: int, now: int) -> bool:
    return interval > 0 and now // interval > earlier // interval


def evaluation_is_due(run: RunOptions, earlier: int, now: int) -> bool:
    """Every --eval-every steps, and also a quarter and half way to the first, where learning is fastest."""
    return crossed(run.eval_every, earlier, now) or any(earlier < run.eval_every // part <= now for part in (4, 2))


def limit_shares(run: RunOptions, counters: Counters, seconds: float) -> dict[str, float]:
    """How much of each limit is used up."""
    used = {"max_steps": counters.steps, "max_episodes": counters.episodes, "max_seconds": seconds}
    return {name: amount / getattr(run, name) for name, amount in used.items() if getattr(run, name)}


def check_stop_condition(run: RunOptions, names: columns.Columns) -> None:
    if run.stop_when is None:
        return
    name, known = parse_condition(run.stop_when)[0], (*names["evaluations"], *names["progress"])
    if name not in known:
        raise InputError(f"--stop-when names '{name}', which is not logged.{suggestion(name, known)}")
    if name.startswith("eval_") and not run.eval_every:
        raise InputError(f"--stop-when waits for {name}, but --eval-every is 0. Give it a number of steps.")


def stop_condition_holds(run: RunOptions, latest: Mapping[str, float]) -> bool:
    if run.stop_when is None:
        return False
    name, comparison, threshold = parse_condition(run.stop_when)
    return bool(_COMPARISONS[comparison](latest.get(name, math.nan), threshold))
