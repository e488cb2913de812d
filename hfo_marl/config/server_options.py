"""The options of the back ends that play on a server."""

import dataclasses

from hfo_marl.config.declaring import option


@dataclasses.dataclass(frozen=True)
class ServerOptions:
    """Servers, for the back ends hfo and served"""

    host: str = option("127.0.0.1", "The host of a running server.", resumable=True)
    port: int | None = option(
        None,
        "Join a running server instead of starting one. Further matches join every third port after it.",
        low=1,
        high=65_533,
        resumable=True,
    )
    open_ports: bool = option(
        False,
        "Start upstream's server without a private network. It then listens on every interface, with no password.",
        resumable=True,
    )
    viewer: bool = option(False, "Open upstream's viewer on the first match.", resumable=True)
    game_logs: bool = option(False, "Keep upstream's .rcg and .rcl logs, about 4 kB a step.", resumable=True)
    server_restarts: int = option(10, "How often servers may be lost before the run stops.", low=0, resumable=True)
    server_timeout: float = option(15.0, "Seconds after which a silent server counts as hung.", low=1, resumable=True)

    def for_evaluation(self) -> "ServerOptions":
        """A run's evaluations start a plain server of their own."""
        return dataclasses.replace(self, host=ServerOptions.host, port=None, viewer=False, game_logs=False)
