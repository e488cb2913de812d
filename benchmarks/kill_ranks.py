"""Kills a random rank with SIGKILL at 30 random moments, every third during a save, and checks that nothing is lost.

torchrun restarts the ranks. In the end the run must equal, bit for bit, one that was never disturbed.
"""

import contextlib
import random
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from common import kill, progress, rows_in, start, train, wait_until

from hfo_marl import load_log

KILLS = 30
FLAGS = """--exploration RND+EG --num-envs 32 --hidden 64-64 --batch-size 64 --warmup-steps 1000 --replay-size 3e4
    --frames-per-trial 100 --eval-every 2e4 --eval-episodes 20 --log-every 2000 --lr-decay-steps 2.4e6"""


def ranks_of(launcher: psutil.Process) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        return [child for child in launcher.children() if child.status() != psutil.STATUS_ZOMBIE]
    return []


def harass(launcher: psutil.Popen, folder: Path) -> int:
    """Returns how many of the kills cut a save short."""
    chance, during_saves = random.Random(0), 0

    def await_attempt(number: int) -> None:
        wait_until(lambda: folder.with_suffix(".log").read_text().count(" back end, in ") == number)

    for number in range(1, KILLS + 1):
        await_attempt(number)
        time.sleep(chance.uniform(0, 1.5))
        victim = chance.choice(ranks_of(launcher))
        saving = folder / f"rank{victim.environ()['RANK']}" / "checkpoints"
        if number % 3 == 0:
            wait_until(lambda saving=saving: any(saving.glob("*.partial")))
        victim.kill()
        wait_until(lambda victim=victim: victim not in ranks_of(launcher))
        during_saves += any(saving.glob("*.partial"))
        logs = [path for path in sorted(folder.rglob("*.npy")) if path.parent.name != "set-aside"]
        print(
            f"kill {number}: the logs open, with {[len(np.load(path)) for path in logs]} rows",
            flush=True,
        )
    await_attempt(KILLS + 1)
    rows = rows_in(folder / "rank0/progress.npy")
    wait_until(lambda: rows_in(folder / "rank0/progress.npy") > rows)
    launcher.terminate()
    launcher.wait()
    return during_saves


def main(scratch: Path) -> None:
    folder = scratch / "killed"
    launcher = start(2, f"{FLAGS} --checkpoint-seconds 0.3 --max-steps 1e9", folder, restarts=KILLS)
    try:
        during_saves = harass(launcher, folder)
    except BaseException:
        print(folder.with_suffix(".log").read_text()[-5000:])
        raise
    finally:
        kill(launcher)

    steps = int(progress(folder)["total_steps"][-1])
    train(2, f"{FLAGS} --max-steps {steps}", scratch / "unbroken")
    for rank in range(2):
        np.testing.assert_equal(load_log(folder, rank), load_log(scratch / "unbroken", rank))
        np.testing.assert_equal(*(progress(run, rank)["total_steps"] for run in (folder, scratch / "unbroken")))
        ours, theirs = (
            np.load(max(run.glob(f"rank{rank}/checkpoints/*.npz"))) for run in (folder, scratch / "unbroken")
        )
        np.testing.assert_equal(
            *({name: saved[name] for name in saved if name.startswith("networks/")} for saved in (ours, theirs))
        )
    print(f"{KILLS} kills, {during_saves} during a save. After {steps:,} steps, logs and weights are as if unbroken.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
