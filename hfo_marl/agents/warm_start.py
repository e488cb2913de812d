"""Carries stored networks over to an agent, which may have another algorithm, head or scenario.

The new run has an empty replay, lower learning rates, less exploration and no random warm-up. Only PPO from a clone
keeps its usual rates. The source's policy is evaluated first, and stays the best until a later one beats it.

What --init-from keeps:
    The network: With its --inputs, --hidden, feature set and action set. The source must have each side that learns.
    The algorithm: By default, or after `bc` the task's. Any other may be named.
    The actor: Whole, if both heads are the same or read their scores and vectors linearly, as those of TD3, PPO, `bc`
        and the Q-learners do. Otherwise its output layer starts anew.
    The critics: If the head, their names and their shapes are the same. An MLP may gain the inputs of --central-critic.
        A new critic learns for --critic-warmup-steps before a whole actor moves.
    With more players: Their inputs start with no effect, and new seats copy the first ones' weights. That needs low- or
        mid-level actions, and with raw inputs low-level attackers. A user's network must have shapes that do not depend
        on the number of players.
    The kicks: Unless an MLP that met no defender now meets some. Its plain kicks then become aimed: it keeps its dashes
        and turns, and learns to kick anew. Only a policy that had planned kicks can have them.
    The reward: Only if it is `passing`.
"""

from typing import NamedTuple

import numpy as np
from torch import nn

from hfo_marl.agents.acting.encoders import BaseEncoder
from hfo_marl.agents.acting.heads import AimedHead, BoundedHead, Head
from hfo_marl.agents.policy import Policy
from hfo_marl.agents.transfer import Networks, arrays_of, fits, networks_by_role
from hfo_marl.errors import InputError
from hfo_marl.game.actions import KICK, KINDS
from hfo_marl.game.aimed_kicks import PASS
from hfo_marl.networks.mlp import Mlp
from hfo_marl.networks.network import Network
from hfo_marl.networks.optimizers import Optimizer

ACTING_ROLES = ("actor", "spread")  # the second is PPO's. All other networks count as critics


class Taken(NamedTuple):
    """What an agent has got from a stored policy."""

    has_outputs: bool  # whether the actor is whole, or has a new output layer
    others: list[str]  # the further networks, by their roles
    fresh: list[str]  # the critics that start anew

    def describe(self, algorithm: str, warmup_steps: int) -> str:
        actor = "the actor" if self.has_outputs else "the actor's hidden layers"
        words = f"--init-from gives {actor}{''.join(f' and the {role}' for role in self.others)} of {algorithm}."
        if not self.has_outputs:
            return f"{words} Its outputs mean something else to this head, so the output layer starts anew."
        waits = f", and the actor waits for {warmup_steps:,} steps" * bool(warmup_steps)
        return f"{words} New: the {' and the '.join(self.fresh)}{waits}." if self.fresh else words


def take_networks(agent: nn.Module, policy: Policy, arrays: Networks, source: Policy) -> Taken:
    """Loads the actor, and every other network that fits. Inputs that an MLP did not have start with no effect."""
    encoder, has_outputs, others, fresh = policy.encoder, True, [], []
    if encoder.standardizer:
        encoder.standardizer.load(arrays)
    is_same_head = policy.description == source.description
    if (source.description, policy.description) == ("vectors", AimedHead.head_name) and not policy.torso:
        arrays, is_same_head = _with_aimed_kicks(arrays, source.encoder), True
    for role, network in networks_by_role(agent):
        saved = arrays_of(role, arrays)
        if isinstance(network, Mlp) and "0/matrix" in saved and role != "hypernetwork":
            saved = _widened(saved, source.encoder, encoder, network)
        if role == "actor":
            if not (is_same_head and fits(network, saved)):  # Agent57 has a set of outputs for each arm
                saved, has_outputs = _for_another_head(saved, source, policy, network)
            if not fits(network, saved):
                raise InputError("Its actor has other sizes than this one.")
            network.load_arrays(saved)
        elif is_same_head and fits(network, saved):
            network.load_arrays(saved)
            others.append(role)
        elif role not in ACTING_ROLES:
            fresh.append(role)
    fresh += [name for name, child in agent.named_children() if _is_a_plain_module(child)]
    return Taken(has_outputs, list(dict.fromkeys(others)), list(dict.fromkeys(fresh)))


def _is_a_plain_module(module: nn.Module) -> bool:
    """Whether it has weights to train, and no policy file holds them."""
    is_ours = any(isinstance(part, Network | Optimizer) for part in module.modules())
    return not is_ours and any(weights.requires_grad for weights in module.parameters())


def _reading(head: Head) -> np.ndarray | None:
    """The matrix from a head's outputs to its scores and vectors, or None if it does not play by such a one."""
    overrides = {
        rule for base in type(head).__mro__ if not base.__module__.startswith("hfo_marl.") for rule in vars(base)
    }
    if head.has_critic or overrides & {"greedy", "decode"} or (isinstance(head, BoundedHead) and head.has_angles):
        return None

    def read(outputs: np.ndarray) -> np.ndarray:
        vectors = [head.vectors(outputs).reshape(len(outputs), -1)] if head.encoder.actions.has_parameters else []
        return np.concatenate([head.scores(outputs), *vectors], axis=1)

    matrix = read(np.eye(head.outputs, dtype=np.float32))
    probes = np.random.default_rng(0).normal(size=(8, head.outputs)).astype(np.float32)
    return matrix if np.allclose(read(probes), probes @ matrix, atol=1e-4) else None


def _for_another_head(saved: Networks, source: Head, head: Head, network: Network) -> tuple[Networks, bool]:
    """Gives a stored actor an output layer for `head`, and says whether that keeps its scores and vectors."""
    fresh = network.to_arrays()
    stored, wanted = _reading(source), _reading(head)
    is_kept = stored is not None and wanted is not None and stored.shape[1] == wanted.shape[1]
    converted, axis = dict(saved), -1 if isinstance(network, Mlp) else 0  # that of the outputs
    for name in list(fresh)[-2:]:  # the last layer's matrix and bias
        old, new = (np.moveaxis(layer.get(name, fresh[name]), axis, -1) for layer in (saved, fresh))
        if stored is not None and wanted is not None and is_kept and name in saved and old.shape[:-1] == new.shape[:-1]:
            # The least change that makes the new outputs read as the old ones did.
            new = new.copy()
            new[..., : len(wanted)] += (
                old[..., : len(stored)] @ stored - new[..., : len(wanted)] @ wanted
            ) @ np.linalg.pinv(wanted)
        converted[name] = np.moveaxis(new, -1, axis)
    return converted, is_kept


def _with_aimed_kicks(arrays: Networks, source: BaseEncoder) -> Networks:
    """Converts MLPs from plain to aimed kicks. Each kind of kick starts with the kick's score and a zero vector."""
    arrays = dict(arrays)
    kinds = np.minimum(np.arange(PASS + 1), KICK)

    def spread_out(array: np.ndarray, axis: int) -> np.ndarray:
        plain = np.moveaxis(array, axis, 0)
        kick_vectors = np.zeros_like(plain, shape=(2 * (len(kinds) - KICK), *plain.shape[1:]))
        return np.moveaxis(np.concatenate([plain[kinds], plain[KINDS : KINDS + 2 * KICK], kick_vectors]), 0, axis)

    last_layer = sum(name.startswith("actor/") for name in arrays) // 2 - 1
    for part in ("matrix", "bias"):
        arrays[f"actor/{last_layer}/{part}"] = spread_out(arrays[f"actor/{last_layer}/{part}"], -1)
        if f"spread/0/{part}" in arrays:  # PPO's
            arrays[f"spread/0/{part}"] = arrays[f"spread/0/{part}"][..., kinds]
    first = arrays.get("critics/0/matrix")  # TD3's; what it knew of teammates' actions is dropped
    if first is not None and first.shape[1] >= source.size + 3 * KINDS:
        arrays["critics/0/matrix"] = np.concatenate([first[:, : source.size], spread_out(first[:, -3 * KINDS :], 1)], 1)
    return arrays


def _widened(saved: Networks, source: BaseEncoder, encoder: BaseEncoder, network: Mlp) -> Networks:
    """A first layer's rows are the encoder's inputs, then a centralized critic's context, then the action."""
    matrix = saved["0/matrix"]
    stored, wanted = matrix.shape[1] - source.size - network.actions, network.sizes[0] - encoder.size - network.actions
    is_of_another_team = encoder.alone is not encoder and source.size != encoder.size
    if min(stored, wanted) < 0 or is_of_another_team:  # or it is another kind of network
        return saved
    wide = np.zeros((len(matrix), network.sizes[0], matrix.shape[2]), dtype=np.float32)
    columns = source.columns_in(encoder)
    wide[:, columns[columns >= 0]] = matrix[:, np.flatnonzero(columns >= 0)]
    # Teammates carry over one by one. A true state fits only the same players.
    are_teammates = not any(size % (encoder.own_size + network.actions) for size in (stored, wanted))
    context = min(stored, wanted) if are_teammates or stored == wanted else 0
    wide[:, encoder.size : encoder.size + context] = matrix[:, source.size : source.size + context]
    if network.actions:
        wide[:, -network.actions :] = matrix[:, -network.actions :]
    return saved | {"0/matrix": wide}
