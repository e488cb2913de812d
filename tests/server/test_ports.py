"""Nothing listens beyond loopback. Each command runs as a plain user, on a machine of its own: a network namespace."""

import getpass
import ipaddress
import os
import re
import shlex
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest
from conftest import needs_upstream
from helpers import ENVIRONMENT, ROOT, TINY, Background, cli_command, flags, run

from hfo_marl.errors import InputError
from hfo_marl.server import network
from hfo_marl.server.installation import find_installation
from hfo_marl.server.process import free_port

# The host's name is an address beyond loopback, which is where gloo would listen if it were left to itself.
MACHINE = "ip link set lo up && ip address add 192.0.2.1 dev lo && hostname 192.0.2.1"
NO_NAMESPACES = "echo 0 >/proc/sys/user/max_net_namespaces"  # it holds for this user namespace alone
ON_A_SERVER = "--hidden 32-32 --frames-per-trial 20 --max-episodes 4 --eval-episodes 1 --run-dir run --backend"

# They stand in for upstream's launcher and client, and like them listen on every interface.
LAUNCHER = """import sys
from hfo_marl import cli
sys.exit(cli.main(["serve", "--host=0.0.0.0", *sys.argv[1:]]))
"""
CLIENT = """import socket
from hfo_marl.server.api import HFOEnvironment
own = socket.socket(type=socket.SOCK_DGRAM)
own.bind(("", 0))
"""


def on_a_machine(command, *preparations):
    script = " && ".join([MACHINE, *preparations, 'exec unshare --user --map-user=1000 --map-group=1000 "$@"'])
    return [*flags("unshare --user --map-root-user --uts --net sh -c"), script, "sh", *command]


@pytest.fixture(autouse=True, scope="module")
def namespaces():
    if not shutil.which("unshare") or run(on_a_machine(["true"]), check=False).returncode:
        pytest.skip("this machine makes no namespaces")


@pytest.fixture
def stand_in(tmp_path):
    for name, text in {"bin/HFO": LAUNCHER, "bin/soccerwindow2": "", "hfo/__init__.py": CLIENT}.items():
        (tmp_path / "HFO" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "HFO" / name).write_text(text)
    (tmp_path / "HFO/hfo/libhfo_c.so").touch()
    return {**ENVIRONMENT, "HFO_HOME": str(tmp_path / "HFO")}


@pytest.fixture(params=["stand-in", pytest.param("real", marks=needs_upstream)])
def upstream(request, stand_in):
    """The variables with which a command finds it."""
    return stand_in if request.param == "stand-in" else {**ENVIRONMENT, "USER": getpass.getuser()}  # for its home


def listening(pid):
    """The addresses that `ss -ltu` would show in a process's network."""
    found = set()
    for table, state in {"tcp": "0A", "tcp6": "0A", "udp": "07", "udp6": "07"}.items():
        for _, local, _, local_state, *_ in map(
            str.split, Path(f"/proc/{pid}/net/{table}").read_text().splitlines()[1:]
        ):
            if local_state == state:
                words = re.findall(".{8}", local.partition(":")[0])
                found.add(
                    str(ipaddress.ip_address(b"".join(int(word, 16).to_bytes(4, sys.byteorder) for word in words)))
                )
    return found


def open_addresses(command, folder, *preparations, env=ENVIRONMENT):
    """Runs a command to its end, and returns where anything on its machine has listened, but for loopback."""
    seen, deadline = set(), time.monotonic() + 400
    machine = on_a_machine(
        ["sh", "-c", '"$@"; echo "Exit code $?"; sleep 60', "sh", *command], "echo Up", *preparations
    )
    with Background(machine, folder / "output.txt", cwd=folder, env=env) as running:
        running.wait_until(lambda: "Up" in running.output)
        while "Exit code" not in running.output:
            assert time.monotonic() < deadline, running.output
            seen |= listening(running.process.pid)
            time.sleep(0.25)
    assert "Exit code 0" in running.output, running.output
    return seen - {"127.0.0.1", "::1"}


def test_two_ranks_train_and_evaluate_on_upstream_with_no_open_port(upstream, tmp_path):
    assert open_addresses(cli_command("train", ON_A_SERVER, "hfo"), tmp_path, env=upstream) == set()
    assert (tmp_path / "run/evaluation-server0.log").read_text().count("EndOfTrial") >= 1


PLAY = "import hfo_marl; hfo_marl.parallel_env(backend='hfo', open_ports={}).reset()"


@pytest.mark.parametrize(
    "command",
    [
        pytest.param([sys.executable, "-c", PLAY.format(False)], id="environment"),
        pytest.param(cli_command("evaluate 2v0 --episodes 2 --backend hfo"), id="evaluate"),
        pytest.param(cli_command("replay 1v0 --episodes 1 --backend hfo --out a.html"), id="replay"),
        pytest.param(cli_command("tournament 1v1 --episodes 1 --backend hfo"), id="tournament"),
        pytest.param(cli_command("train --scenario 1v0 --topology apex", ON_A_SERVER, "hfo"), id="apex"),
    ],
)
@pytest.mark.slow
def test_nothing_else_that_starts_upstream_opens_a_port(upstream, tmp_path, command):
    assert open_addresses(command, tmp_path, env=upstream) == set()


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(cli_command("serve --offense-npcs 1 --trials 200"), id="serve"),
        pytest.param(
            cli_command("legacy --", Path(sys.executable), ROOT / "examples/upstream_script.py", "--episodes=20"),
            id="legacy",
        ),
        pytest.param(cli_command("evaluate 1v0 --episodes 20 --backend served"), id="served"),
        pytest.param(cli_command("train --topology data-parallel --one-process --max-steps 500", TINY), id="parallel"),
        pytest.param(flags("bash launch/train_node.sh --max-steps 500", TINY), id="node"),
        pytest.param(cli_command("sweep sweep.toml"), id="sweep"),
    ],
)
@pytest.mark.slow
def test_nothing_of_our_own_opens_a_port(tmp_path, command):
    (tmp_path / "sweep.toml").write_text('out = "runs"\nscenario = "2v0"\nmax_steps = 500\neval_episodes = 2\n')
    shutil.copytree(ROOT / "launch", tmp_path / "launch")
    (tmp_path / "launch/environment.sh").write_text(f"PATH={shlex.quote(str(Path(sys.executable).parent))}:$PATH")
    assert open_addresses(command, tmp_path, env=ENVIRONMENT | {"NODES": "1", "RANKS_PER_NODE": "2"}) == set()


@pytest.mark.slow
def test_a_later_command_joins_a_detached_server_with_no_open_port(upstream, tmp_path):
    script = """"$0" -m hfo_marl.server.detached start --port $1 || exit
        "$0" -m hfo_marl.cli evaluate 2v0 --episodes 3 --backend hfo --port $1; code=$?
        "$0" -m hfo_marl.server.detached stop --port $1 && exit $code"""
    assert open_addresses(["sh", "-c", script, sys.executable, str(free_port())], tmp_path, env=upstream) == set()
    assert "over 3 episodes" in (tmp_path / "output.txt").read_text()


# As upstream's server, it answers each client from a port of its own, and expects it there.
SERVER = """import socket, sys
first, second = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
first.bind(("", int(sys.argv[1])))
print("Ready", flush=True)
second.sendto(b"welcome", first.recvfrom(99)[1])
second.sendto(*second.recvfrom(99))
input()
"""


def test_a_program_of_ones_own_reaches_a_private_server_through_loopback(tmp_path):
    port = free_port()
    command = network.in_new_network([sys.executable, "-c", SERVER, str(port)], port)
    with (
        Background(command, tmp_path / "output.txt", stdin=-1) as server,
        socket.socket(type=socket.SOCK_DGRAM) as client,
    ):
        server.wait_until(lambda: "Ready" in server.output)
        client.settimeout(20)
        client.bind(("127.0.0.1", 0))
        client.sendto(b"init", ("127.0.0.1", port))
        answer, address = client.recvfrom(99)
        client.sendto(b"dash", address)
        assert (answer, client.recv(99)) == (b"welcome", b"dash")
        assert os.readlink(f"/proc/{server.process.pid}/ns/net") != os.readlink("/proc/self/ns/net")


@pytest.mark.parametrize(
    "command",
    [
        pytest.param([sys.executable, "-m", "hfo_marl.server.detached", "start"], id="script"),
        pytest.param(cli_command("train --scenario 1v0 --eval-backend hfo"), id="train", marks=pytest.mark.slow),
        pytest.param(cli_command("replay 1v0 --backend hfo --out a/b.gif"), id="replay", marks=pytest.mark.slow),
        pytest.param([sys.executable, "-c", PLAY.format(False)], id="environment", marks=pytest.mark.slow),
    ],
)
def test_without_namespaces_a_command_refuses_and_names_the_flag(stand_in, tmp_path, command):
    result = run(on_a_machine(command, NO_NAMESPACES), check=False, cwd=tmp_path, env=stand_in)
    assert result.returncode != 0
    assert re.search("no private network.* --open-ports .*open_ports=True", result.stderr.splitlines()[-1])
    assert os.listdir(tmp_path) == ["HFO"]


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(cli_command("train --scenario 1v0 --open-ports", ON_A_SERVER, "hfo"), id="train"),
        pytest.param(cli_command("evaluate 1v0 --episodes 2 --backend hfo --open-ports"), id="evaluate"),
        pytest.param([sys.executable, "-c", PLAY.format(True)], id="environment"),
    ],
)
@pytest.mark.slow
def test_open_ports_need_no_namespace(stand_in, tmp_path, command):
    assert open_addresses(command, tmp_path, NO_NAMESPACES, env=stand_in) == {"0.0.0.0"}


def test_a_viewer_whose_display_is_behind_a_port_is_refused(stand_in, monkeypatch):
    monkeypatch.setenv("HFO_HOME", stand_in["HFO_HOME"])
    for display in (":0", "unix:1.0"):
        monkeypatch.setenv("DISPLAY", display)
        assert find_installation("hfo", viewer=True).is_private
    monkeypatch.setenv("DISPLAY", "localhost:10.0")
    with pytest.raises(InputError, match=r"DISPLAY=localhost:10\.0.*--open-ports"):
        find_installation("hfo", viewer=True)
