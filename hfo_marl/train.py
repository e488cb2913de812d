"""The entry point of training: `torchrun --nproc_per_node=2 -m hfo_marl.train [flags]`."""

import os
import sys
import time
from collections.abc import Sequence

from hfo_marl.distributed.signals import StopSignals
from hfo_marl.errors import InputError, SharedError
from hfo_marl.system.console import run_command
from hfo_marl.system.processes import exit_at_once, importing_for_good

# torchrun kills all ranks once one exits, so the others wait this many seconds for the first to print the error.
_SILENT_RANKS_WAIT = 10.0


def main(arguments: Sequence[str]) -> int:
    return run_command(lambda: _train(arguments), error_label=f"Error on rank {os.environ.get('RANK', 0)}")


def _train(arguments: Sequence[str]) -> int:
    interrupted = StopSignals().install()
    # Not earlier, as NumPy takes a moment to load, and may fail to for want of RAM.
    from hfo_marl.config.requests import parse_request, parser_for
    from hfo_marl.runs.fingerprints import note_launch
    from hfo_marl.runs.folder import stored_settings

    speaks = os.environ.get("LOCAL_RANK", "0") == "0"
    if "--help" in arguments or "-h" in arguments:
        if speaks:
            parser_for(arguments, stored_settings).print_help()
        return 0
    try:
        try:
            request = parse_request(arguments, stored_settings)
            if request.dry_run and speaks:
                from hfo_marl.training.planning.dry_run import print_settings

                print_settings(request, ranks=int(os.environ.get("WORLD_SIZE", 1)))
        except InputError as error:
            raise SharedError(str(error), error.exit_code) from None
        if request.dry_run:
            return 0
        note_launch(request.given)
        with importing_for_good():  # torch takes seconds to import, and a typo need not wait for it
            from hfo_marl.training.session import train

        train(request, interrupted)
    except SharedError as error:
        speaks |= error.leads
        if speaks:
            print(f"Error: {error}", file=sys.stderr, flush=True)
        deadline = time.monotonic() + _SILENT_RANKS_WAIT
        while not speaks and not interrupted() and time.monotonic() < deadline:
            time.sleep(0.02)
        return error.exit_code
    return 0


if __name__ == "__main__":
    if exit_code := main(sys.argv[1:]):
        # After a failure gloo's threads may still wait for a rank that is gone, and would hold up an orderly exit.
        os._exit(exit_code)
    from hfo_marl.config.classes import IMPORTED_MODULES

    if not IMPORTED_MODULES:  # a user's class may have files open
        exit_at_once(0)
