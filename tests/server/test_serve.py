"""The built-in server's own promises: where it listens, whom it seats, and that no peer can block it."""

import concurrent.futures
import contextlib
import os
import re
import socket

import numpy as np
import psutil
import pytest
from helpers import ENVIRONMENT, Background, cli_command, run

from hfo_marl.game.scenario import Scenario
from hfo_marl.review.logged import LoggedMatch
from hfo_marl.robocup.shows import ShowReader
from hfo_marl.server import api, seating
from hfo_marl.server.api import wire
from hfo_marl.server.process import free_port


@contextlib.contextmanager
def serving(tmp_path, *parts):
    port = free_port()
    with Background(cli_command("serve --port", port, *parts), tmp_path / "server.txt") as server:
        server.wait_until(lambda: "Waiting for player-controlled agent" in server.output)
        yield server, port


def joined(port, **keywords):
    env = api.HFOEnvironment()
    env.connectToServer(server_port=port, **keywords)
    return env


def hello(**changes):
    return wire.json_frame(wire.HELLO, **{"feature_set": 0, "team_name": "base_left", "play_goalie": False, **changes})


def raw_client(port, message):
    channel = wire.MessageStream(socket.create_connection(("127.0.0.1", port), timeout=20))
    channel.socket.sendall(message)
    return channel


def test_it_listens_on_loopback_says_what_differs_and_logs_episodes(tmp_path):
    given = "--offense-agents 1 --offense-team helios --untouched-time 3 --record --hfo-logging --log-dir"
    with serving(tmp_path, given, tmp_path / "log") as (server, port):
        assert [link.laddr.ip for link in psutil.Process(server.process.pid).net_connections()] == ["127.0.0.1"] * 2
        env = joined(port, team_name="HELIOS_left", record_dir=str(tmp_path / "records"))
        assert [env.step() for _ in range(7)].count(api.OUT_OF_TIME) == 2
    for words in ("Helios is played by a model", "agent HELIOS_left-0:"):
        assert words in server.output
    assert (tmp_path / "records/HELIOS_left-11.log").read_text().count("GameStatus 4") == 2
    lines = (tmp_path / "log/incomplete.hfo").read_text().splitlines()
    assert lines[1:] == ["1\t0\t5\t5\tOUT_OF_TIME", "2\t6\t11\t5\tOUT_OF_TIME"]


def test_a_penalty_taker_who_never_turns_faces_the_goal_and_scores(tmp_path):
    given = "--offense-agents 1 --offense-on-ball 1 --fullstate --seed 123 --ball-x-min 0.8 --ball-x-max 0.8"
    with serving(tmp_path, given, "--ball-y-min 0 --ball-y-max 0") as (_, port):
        env = joined(port, feature_set=api.HIGH_LEVEL_FEATURE_SET)
        assert env.getState()[2] == 0
        status = api.IN_GAME
        while status == api.IN_GAME:
            env.act(api.KICK, 40.0, 0.0)
            status = env.step()
    assert status == api.GOAL


def test_agents_are_seated_by_team_whatever_their_order(tmp_path):
    keeper = hello(team_name="base_right", play_goalie=True)
    with serving(tmp_path, "--offense-agents 1 --defense-agents 2") as (server, port):
        clients = [raw_client(port, keeper), raw_client(port, keeper)]
        assert "another agent is the keeper" in wire.read_json(clients[1].receive()[1])["reason"]
        clients += [raw_client(port, hello(team_name="base_right")), raw_client(port, hello())]
        assert [wire.read_json(clients[index].receive()[1])["unum"] for index in (0, 2, 3)] == [1, 2, 11]
        for client in clients:
            client.socket.close()
    assert re.findall(r"agent (\S+): ", server.output) == ["base_left-0", "base_right-0", "base_right-1"]


def test_the_keepers_seat_is_for_the_agent_that_asks_for_it():
    asking = {"feature_set": 0, "team_name": "base_right", "play_goalie": True}
    scenario = Scenario(defense_agents=2)
    back, keeper = (seating.admit(scenario, asking | {"play_goalie": asks}, []) for asks in (False, True))
    assert sorted([back, keeper], key=seating.seat_order) == [keeper, back]
    with pytest.raises(wire.ProtocolError, match="--agent-play-goalie"):
        seating.admit(Scenario(defense_agents=1, defense_npcs=1), asking, [])


def test_strangers_are_turned_away_and_do_not_disturb_the_match(tmp_path):
    messages = {
        b"GET / HTTP/1.1\r\n\r\n": "no known type",
        wire.HEAD.pack(60_000, wire.HELLO): "too long",
        wire.frame(wire.HELLO, b"[" * 9000): "not from hfo_marl",
        wire.frame(wire.HELLO, b'{"version": 99}'): "protocol version 99",
        hello(): "base_left are taken",
        hello(team_name="base_right"): "raise the server's --defense-agents",
        hello(team_name="rovers"): "join base_left or base_right",
        hello(feature_set=2): "2 is no feature set",
        hello(feature_set=[]): "[] is no feature set",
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


@pytest.mark.parametrize(
    "last_words", [b"", b"rubbish", wire.frame(wire.ACT, wire.ACT_HEAD.pack(0, float("nan"), 0, 0))]
)
def test_an_agent_that_vanishes_or_sends_rubbish_does_not_hang_its_teammate(tmp_path, last_words):
    with serving(tmp_path, "--offense-agents 2") as (server, port):
        teammate = raw_client(port, hello())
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


@pytest.mark.parametrize(
    ("given", "note"),
    [
        ("--message-size 10000", ""),
        ("--ball-x-min 0.6", "--ball-x-max 0.2 is clipped to 0.6"),
        ("--ball-x-max 1.2 --ball-y-min -3", "--ball-y-min -3 is clipped to -1"),
        ("--frames-per-trial 1 --untouched-time 1", "--frames-per-trial 1 is clipped to 2"),
    ],
)
def test_flags_that_upstream_takes_are_taken(given, note):
    output = run(cli_command("serve --offense-npcs 1 --trials 1 --port", free_port(), given)).stdout
    assert "Trials             : 1" in output
    assert note in output


def test_a_message_of_the_size_that_was_asked_for_is_heard(tmp_path):
    def chat(env):
        env.say("x" * 10_000)
        env.step()
        return len(env.hear())

    with (
        serving(tmp_path, "--offense-agents 2 --message-size 10000") as (_, port),
        concurrent.futures.ThreadPoolExecutor() as pool,
    ):
        assert list(pool.map(chat, pool.map(joined, [port] * 2))) == [10_000] * 2


def test_a_viewer_gets_the_parameters_and_then_a_show_a_cycle_until_it_leaves(tmp_path):
    with (
        serving(tmp_path, "--offense-agents 1 --defense-npcs 1 --fullstate --untouched-time 4") as (_, port),
        socket.socket(type=socket.SOCK_DGRAM) as viewer,
    ):
        env = joined(port, feature_set=api.HIGH_LEVEL_FEATURE_SET)
        viewer.settimeout(20)
        for message in (b"\xff" * 9000, b"", b"(dispinit version 1)", b"(dispinit version 5)\0"):
            viewer.sendto(message, ("127.0.0.1", port))
        records = [viewer.recv(8192) for _ in range(4)]
        assert [record.split()[0] for record in records] == [
            b"(server_param",
            b"(player_param",
            b"(player_type",
            b"(show",
        ]
        assert records[-1].startswith(b"(show 2 (pm 3) (tm base_left base_right 0 0) ((b) ")
        assert [env.step() for _ in range(4)][-1] == api.OUT_OF_TIME
        records += [viewer.recv(8192) for _ in range(5)]
        assert all(record.endswith(b")\0") for record in records)
        shows = [ShowReader().read(record[:-1].decode()) for record in records[4:]]
        assert [show.cycle for show in shows] == [3, 4, 5, 6, 9]
        assert shows[-1].frame[0, 0] == pytest.approx(26.25 + 31.5 * env.getState()[3], abs=1e-3)
        viewer.sendto(b"(dispbye)\0", ("127.0.0.1", port))
        env.step(), env.step()
        viewer.setblocking(False)
        with pytest.raises(BlockingIOError):
            viewer.recv(8192), viewer.recv(8192)


def test_record_has_the_scripted_players_features_and_commands(tmp_path):
    (tmp_path / "base_left-11.log").write_text("older")
    run(
        cli_command(
            "serve --offense-npcs 1 --defense-npcs 1 --trials 2 --record --log-dir", tmp_path, "--port", free_port()
        )
    )
    lines = (tmp_path / "base_left-11.log").read_text()
    features = np.array([line.split() for line in re.findall(r"(?m)^\d+ 4 M StateFeatures (.*)", lines)], dtype=float)
    (log,) = tmp_path.glob("*.rcg")
    balls = np.concatenate([episode.frames[:, 0, 0] for episode in LoggedMatch(log).episodes()])
    assert features.shape == (len(balls), 15)
    np.testing.assert_allclose(26.25 + 31.5 * features[:, 3], balls, atol=1e-3)
    assert {"Dash", "Turn", "Kick"} <= set(re.findall(r"(?m)^\d+ 8 M \S+: (\w+)\(", lines))
    assert (tmp_path / "base_left-11.log.1").read_text() == "older"
    assert len(re.findall("GameStatus [1-4]", lines)) == 2


def test_without_a_display_the_server_and_the_viewer_say_so(tmp_path):
    environment = {name: value for name, value in ENVIRONMENT.items() if name != "DISPLAY"}
    served = run(cli_command("serve --offense-npcs 1 --trials 1 --port", free_port()), env=environment)
    viewed = run([api.get_viewer_path(), "--connect", "--port", str(free_port())], env=environment)
    assert "Trials             : 1" in served.stdout
    assert all("no viewer opens, as there is no display" in result.stdout for result in (served, viewed))


@pytest.mark.skipif(not os.environ.get("DISPLAY"), reason="there is no display")
def test_its_window_ends_with_it_even_if_it_is_killed(tmp_path):
    with serving(tmp_path, "--offense-agents 1") as (server, _):
        (viewer,) = psutil.Process(server.process.pid).children()
        server.wait_until(lambda: viewer.net_connections("udp"))
        server.process.kill()
        assert not psutil.wait_procs([viewer], 20)[1]
