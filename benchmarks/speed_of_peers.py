"""The part of speed.py that sets our PPO beside other libraries', on one core and with the same sizes.

These variables say where the peers are, as their requirements conflict with ours and with each other's:

    SBX_PYTHON        a Python that has sbx-rl
    PUFFERLIB_PYTHON  a Python that has pufferlib 3.0
    OTHER_PEERS       any NAME=PROGRAM, with spaces between them; peer.py says what such a program does
    OUR_FLAGS         further flags of ours; each set between semicolons is a contender

The comparison of updates errs against us. Ours includes the critic's pass over the whole rollout and the advantages,
and the peers' updates begin after that pass.
"""

import contextlib
import itertools
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import psutil
from common import ENVIRONMENT, HERE
from peak import peak_flops
from peer import Workload, rates_of
from speed_of_ppo import AIMED_3V3, ROUNDS, defaults

from hfo_marl.distributed.group import RankGroup
from hfo_marl.system.tuning import tune_process
from hfo_marl.tasks.task import task_for
from hfo_marl.training.bundle import AgentBundle
from hfo_marl.training.collector import Collector
from hfo_marl.training.learners import new_learner
from hfo_marl.training.reporting.stopwatch import Stopwatch

WIDTHS = (64, 128, 256)
TURN_SECONDS = 0.5
# All seats play and every row is trained on. A minibatch has the default's 2,048 rows, which are half the rows in 24.
TEAM = f"{AIMED_3V3} --one-process --grow-goals 0 --advantage-share 1 --minibatches 48"
PENDULUM = Workload("Pendulum-v1", inputs=3, outputs=1, width=64, envs=64, steps=64, minibatch=256, epochs=2)
UPDATE, LOOP = 0, 1  # the rates in a peer's answer
PEERS_ENVIRONMENT = ENVIRONMENT | {
    # malloc keeps an update's activations, as `tune_process` has it do for us.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false --xla_cpu_prefer_vector_width=512 --xla_cpu_enable_fast_math=true",
}

Contenders = dict[str, Callable[[], float]]  # each measures its rate in a turn


class OurPpo:
    """The training loop without its logs, which the peers do without too. Each update has a new rollout."""

    def __init__(self, flags: str, rate: int) -> None:
        config, self.rate = defaults(flags), rate
        game = task_for(config).open(config.run.num_envs, [0], RankGroup(), None)
        bundle = AgentBundle(config, game.spec, game.seats)
        self.agent, self.plan = bundle.agents[0], bundle.setup.rollout_plan
        self.collector = Collector(game, [bundle], bundle.layout, self.plan, Stopwatch(), RankGroup())
        self.learner = new_learner(config, bundle, self.plan, Stopwatch())
        self.collector.begin(self.collector.decide(0).array)
        self.rows = self.plan.rows * self.plan.steps
        self()  # compiles

    def __call__(self) -> float:
        return rates_of(self.workload, self.play, lambda: self.agent.update(self.batch, 1.0), TURN_SECONDS)[self.rate]

    @property
    def workload(self) -> Workload:
        """Its sizes, for peers that cannot play its game."""
        agent, (inputs, width, _, outputs) = self.agent, self.agent.policy.actor.sizes
        minibatch = self.rows // agent.minibatches
        return Workload("noise", inputs, outputs, width, self.plan.rows, self.plan.steps, minibatch, agent.epochs)

    def play(self) -> None:
        self.agent.rollouts.begin_next()
        while not self.learner.has_data:
            (played,) = self.collector.absorb(self.collector.play(0).array).values()
            self.learner.keep(played)
        self.batch = self.agent.rollouts.batch()
        if self.agent.advantage_share < 1 or len(self.batch.valid_indices) < self.rows:
            raise SystemExit("With these flags, not every row of the rollout is trained on.")

    @property
    def flops_per_row(self) -> float:
        """Of the networks' products, without any padding."""
        actor, spread, critic = (
            [2 * inputs * outputs for inputs, outputs in itertools.pairwise(network.sizes)]
            for network in (self.agent.policy.actor, self.agent.spread, self.agent.critic)
        )
        # Forward, the weights' gradient and the inputs' gradient, which a first layer does without.
        training = sum(3 * sum(layers) - layers[0] for layers in (actor, spread, critic))
        valued_share = 1 + len(self.batch.cut_inputs) / self.rows
        return training + valued_share * sum(critic) / self.agent.epochs


def installed_peers() -> dict[str, list]:
    """Each one's command."""
    commands = {}
    for name in ("SBX", "PufferLib"):
        if python := os.environ.get(variable := f"{name.upper()}_PYTHON"):
            commands[name] = [python, HERE / f"peer_{name.lower()}.py"]
        else:
            print(f"{name} is left out, as {variable} names no Python that has it.")
    others = (entry.split("=", 1) for entry in os.environ.get("OTHER_PEERS", "").split())
    return commands | {name: [program] for name, program in others}


@contextlib.contextmanager
def running_peers(commands: dict[str, list], workload: Workload, rate: int, scratch: Path) -> Iterator[Contenders]:
    """Starts the peers and warms them up. Each waits idly for its turns, and ends when its input does."""

    def start(name: str, command: list) -> Callable[[], float]:
        log, pipe = scratch / f"{name}.log", subprocess.PIPE
        streams = dict(stdin=pipe, stdout=pipe, stderr=stack.enter_context(log.open("w")), text=True)
        process = subprocess.Popen([*command, *map(str, workload)], cwd=scratch, env=PEERS_ENVIRONMENT, **streams)
        stack.enter_context(process)

        def measure() -> float:
            print(TURN_SECONDS, file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise SystemExit(f"{name} has failed.\n{log.read_text()}")
            return float(answer.split()[rate])

        measure()  # compiles
        return measure

    with contextlib.ExitStack() as stack:
        yield {name: start(name, command) for name, command in commands.items()}


def compare(title: str, unit: str, contenders: Contenders) -> dict[str, float]:
    """They take turns. Each ratio is the median over the rounds, of the first to another. Returns the median rates."""
    rates = np.array([[measure() for measure in contenders.values()] for _ in range(ROUNDS)])
    print(title)
    for name, own in zip(contenders, rates.T, strict=True):
        ratios = rates[:, 0] / own
        print(f"  {name}: {np.median(own):,.0f} {unit}; ratio {np.median(ratios):.2f} of {ratios.round(2)}", flush=True)
    return dict(zip(contenders, np.median(rates, axis=0), strict=True))


def compare_updates(commands: dict[str, list], our_flags: list[str], width: int, scratch: Path) -> None:
    own = {f"ppo {flags}".strip(): OurPpo(f"{TEAM} --hidden {width}-{width} {flags}", UPDATE) for flags in our_flags}
    workload = next(iter(own.values())).workload
    sizes = f"{workload.inputs}-{width}-{width}-{workload.outputs}"
    with running_peers(commands, workload, UPDATE, scratch) as others:
        rates = compare(f"PPO's update with {sizes}, in minibatches of {workload.minibatch}", "rows/s", own | others)
    for name, update in own.items():
        flops, peak = rates[name] * update.flops_per_row, peak_flops(update.agent.critic.in_bfloat16)
        print(f"  {name}: {flops / 1e9:.0f} GFLOP/s, which is {flops / peak:.0%} of a bare product's {peak / 1e9:.0f}")


def compare_loops(commands: dict[str, list], our_flags: list[str], scratch: Path) -> None:
    """We, SBX and PufferLib each step Gymnasium's Python environments in one process."""
    game, _, _, width, envs, steps, minibatch, epochs = PENDULUM
    same = f"""--algorithm ppo --env {game} --env-workers 0 --num-envs {envs} --steps-per-update {envs * steps}
        --hidden {width}-{width} --minibatches {envs * steps // minibatch} --epochs {epochs} --advantage-share 1"""
    own = {f"ppo {flags}".strip(): OurPpo(f"{same} {flags}", LOOP) for flags in our_flags}
    with running_peers(commands, PENDULUM, LOOP, scratch) as others:
        compare(f"PPO's whole loop on {game} with {width}-{width}", "steps/s", own | others)


def peers(scratch: Path, _: Path | None) -> None:
    commands, process = installed_peers(), psutil.Process()
    our_flags = [flags.strip() for flags in os.environ.get("OUR_FLAGS", "").split(";")]
    cores = process.cpu_affinity()
    process.cpu_affinity(cores[-1:])  # which the peers inherit; JAX would use every core
    try:
        for width in WIDTHS:
            compare_updates(commands, our_flags, width, scratch)
        compare_loops(commands, our_flags, scratch)
    finally:
        process.cpu_affinity(cores)


if __name__ == "__main__":
    tune_process(threads=1)
    with tempfile.TemporaryDirectory() as folder:
        peers(Path(folder), None)
