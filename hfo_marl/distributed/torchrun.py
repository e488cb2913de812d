"""torchrun as our launchers start it.

It prints no traceback of its own, which would bury a rank's error, or after Ctrl-C the command that resumes. It
respects nohup. And with --one-machine as its first argument it opens no port: torchrun's TCP store would listen on
every interface, whatever address it is given.
"""

import os
import signal
import sys
import tempfile
from collections.abc import Sequence

from hfo_marl.distributed.signals import LAUNCHER_VARIABLE, STORE_VARIABLE
from hfo_marl.system.console import run_command
from hfo_marl.system.processes import exit_at_once, importing_for_good

ONE_MACHINE = "--one-machine"


def main(arguments: Sequence[str]) -> int:
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        # torchrun would handle it all the same. Blocked before torch starts any thread, it never arrives.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    with importing_for_good():
        from torch.distributed import run
        from torch.distributed.elastic.multiprocessing.api import SignalException
        from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    os.environ[LAUNCHER_VARIABLE] = str(os.getpid())
    with tempfile.TemporaryDirectory(prefix="hfo-marl-") as private:
        if arguments and arguments[0] == ONE_MACHINE:
            os.environ.update({STORE_VARIABLE: f"{private}/ranks", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"})
            by_file = ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={private}/torchrun"]
            arguments = [*by_file, "--local-addr=127.0.0.1", *arguments[1:]]
        try:
            run.main(arguments)
        except SignalException as stop:
            return 128 + stop.sigval
        except ChildFailedError as report:
            print(report, file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    exit_at_once(run_command(lambda: main(sys.argv[1:])))
