"""What makes two runs the same experiment."""

import hashlib
import json
from collections.abc import Mapping, Sequence

from hfo_marl.config import FIELDS, Config
from hfo_marl.config.declaring import as_text, rule_of
from hfo_marl.config.settings import LIMITS, flattened
from hfo_marl.runs.fingerprints import Fingerprints, as_settings

Identity = dict[str, str]  # by setting; runs with equal ones differ at most in their seed and their limits

# A resume may change these, but a run that has begun with others would not be like a new one.
_SHAPING_RESULTS = ("eval_every", "eval_episodes", "snapshot_every", "alpha", "actor_steps_per_update", "send_steps")
_FREE = {"seed", *(name for name, field in FIELDS.items() if rule_of(field).resumable)} - {*_SHAPING_RESULTS}


def identity_of(config: Config, ranks: int, history: Sequence[Fingerprints]) -> Identity:
    settings = {name: value for name, value in config.settings().items() if name not in _FREE}
    fixed = as_settings(history, config.settings()) | flattened(settings) | {"ranks": ranks}
    return {name: as_text(value) for name, value in fixed.items()}


def digest_of(identity: Mapping[str, str], config: Config) -> str:
    """A hash of an identity and of a run's limits."""
    limits = {name: as_text(getattr(config.run, name)) for name in LIMITS}
    return hashlib.sha256(json.dumps({**identity, **limits}, sort_keys=True).encode()).hexdigest()[:16]
