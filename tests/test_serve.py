"""The built-in server's own promises, and `legacy`."""

import concurrent.futures
import contextlib
import socket
import sys

import psutil
import pytest
from helpers import ROOT, Background, cli_command, flags, run

from hfo_marl import cli
from hfo_marl.server import api
from hfo_marl.server.api import wire
from hfo_marl.server.process import free_port


@contextlib.contextmanager
def serving(tmp_path, *parts):
    port = free_port()
    with Background(cli_command("serve --port", port, *parts), tmp_path / "server.txt") as server:
        server.wait_until(lambda: "Waiting for player-controlled agent" in server.output)
        yield server, port


def joined(port):
    env = api.HFOEnvironment()
    env.connectToServer(server_port=port)
    return env


def raw_client(port, message):
    channel = wire.Channel(socket.create_connection(("127.0.0.1", port), timeout=20))
    channel.socket.sendall(message)
    return channel


def test_it_listens_on_loopback_and_says_that_it_gives_full_state(tmp_path):
    with serving(tmp_path, "--offense-agents 1") as (server, _):
        assert [link.laddr.ip for link in psutil.Process(server.process.pid).net_connections()] == ["127.0.0.1"]
    assert "Agents get the full state" in server.output


def test_strangers_are_turned_away_and_do_not_disturb_the_match(tmp_path):
    messages = {
        b"GET / HTTP/1.1\r\n\r\n": "no known type",
        wire.HEAD.pack(60_000, wire.HELLO): "too long",
        wire.frame(wire.HELLO, b"[" * 9000): "not from hfo_marl",
        wire.frame(wire.HELLO, b'{"version": 99}'): "protocol version 99",
        wire.json_frame(wire.HELLO): "are taken",
    }
    with serving(tmp_path, "--offense-agents 1") as (_, port), contextlib.ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(raw_client(port, b"\x05").socket)  # half a header, then silence
        env = joined(port)
        for message, reason in messages.items():
            stranger = raw_client(port, message)
            assert reason in wire.read_json(stranger.receive()[1])["reason"]
            stranger.socket.close()
            assert env.step() == api.IN_GAME


@pytest.mark.parametrize("last_words", [b"", b"rubbish", wire.frame(wire.ACT, wire.ACT_HEAD.pack(0, float("nan"), 0))])
def test_an_agent_that_vanishes_or_sends_rubbish_does_not_hang_its_teammate(tmp_path, last_words):
    with serving(tmp_path, "--offense-agents 2") as (server, port):
        teammate = raw_client(port, wire.json_frame(wire.HELLO))
        env = joined(port)
        teammate.socket.sendall(last_words) if last_words else teammate.socket.close()
        assert env.step() == env.step() == api.SERVER_DOWN
        assert server.finish() == 0
        teammate.socket.close()


def test_a_silent_agent_is_waited_for_only_so_long(tmp_path):
    with serving(tmp_path, "--offense-agents 2 --agent-timeout 0.1 --untouched-time 3") as (_, port):
        with concurrent.futures.ThreadPoolExecutor() as pool:
            lively, silent = pool.map(joined, [port] * 2)
        assert api.OUT_OF_TIME in [lively.step() for _ in range(4)]
        assert silent.step() == api.OUT_OF_TIME  # it still learns that its episode ended


def test_what_is_not_simulated_is_refused_by_name(capsys):
    env = api.HFOEnvironment()
    with pytest.raises(NotImplementedError, match="HIGH_LEVEL_FEATURE_SET"):
        env.connectToServer(api.HIGH_LEVEL_FEATURE_SET)
    with pytest.raises(NotImplementedError, match="Dribble"):
        env.act(api.DRIBBLE)
    with pytest.raises(ValueError, match="NaN"):
        env.act(api.TURN, float("nan"))
    assert cli.main(flags("serve --offense-agents 1 --defense-agents 1")) == 2
    assert "--defense-agents" in capsys.readouterr().err


def test_a_multi_process_script_for_upstream_runs_under_legacy(tmp_path):
    script = ROOT / "examples/upstream_script.py"
    result = run(cli_command("legacy --", sys.executable, script, "--episodes 5 --port", free_port()), cwd=tmp_path)
    assert result.stdout.count("played 5 episodes") == 2


def test_legacy_keeps_the_exit_code_and_nothing_else_sees_its_modules(tmp_path):
    program = [sys.executable, "-c", "import hfo, hfo_py, sys; sys.exit(hfo.QUIT + hfo_py.GOAL)"]
    assert run([*cli_command("legacy --"), *program], check=False, cwd=tmp_path).returncode == 15
    program = (
        "import hfo_marl, importlib.util as u; print([s and s.origin for s in map(u.find_spec, ['hfo', 'hfo_py'])])"
    )
    assert "hfo_marl" not in run([sys.executable, "-c", program], cwd=tmp_path).stdout
