"""torchrun without its own traceback, which buries a rank's error, or after Ctrl-C the command that resumes."""

import sys

from torch.distributed import run
from torch.distributed.elastic.multiprocessing.api import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

if __name__ == "__main__":
    try:
        run.main()
    except SignalException as stop:
        sys.exit(128 + stop.sigval)
    except ChildFailedError as report:
        sys.exit(str(report))
