"""The options of agents that remember."""

import dataclasses

from hfo_marl.config.declaring import option


@dataclasses.dataclass(frozen=True)
class MemoryOptions:
    """Memory, R2D2 and Agent57. The game and the algorithm change some of these defaults."""

    gru_size: int = option(
        0, "Units of a GRU on top of any --network; 0 for none. gru, r2d2 and agent57 have 64 or 128.", low=0, high=4096
    )
    reward_input: bool = option(False, "The GRU sees the last reward. r2d2 and agent57 have that, except in HFO.")
    sequence_length: int = option(80, "Steps of a sequence that is learned from.", low=1, high=1000)
    burn_in_length: int = option(
        40, "Earlier steps that bring a replayed sequence's stored memory up to date.", low=0, high=1000
    )
    sequence_period: int | None = option(
        None, "Steps between the starts of replayed sequences. Default: half of their length.", low=1, high=1000
    )
    value_rescaling: bool = option(True, "With sequence replay: learn about the square root of a large value.")
    arms: int = option(
        1, "Agent57: the policies in its family, from not curious to as curious as --ro.", low=1, high=64
    )
    last_arm_discount: float = option(
        0.99, "Agent57: the most curious policy's discount, unless --discount is lower.", low=0, high=0.9999
    )
    split_values: bool = option(True, "Agent57: the intrinsic reward has a Q-network of its own.")
    retrace: bool = option(True, "Agent57: learn from Retrace's targets, not from those of --n-step.")
    retrace_lambda: float = option(0.95, "Agent57: the decay of Retrace's traces.", low=0, high=1)
    bandit: bool = option(True, "Agent57: a bandit chooses each episode's policy. Without it they are drawn evenly.")
    bandit_window: int = option(160, "Agent57: the bandit goes by so many of the last episodes.", low=1, high=100_000)
    bandit_epsilon: float = option(0.5, "Agent57: the share of the bandit's choices that are random.", low=0, high=1)
