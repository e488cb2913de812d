"""A program as people write them for upstream HFO: it starts a server, and plays with a process for each agent.

It knows nothing of hfo_marl. Run it on the built-in server with `hfo-marl legacy -- python upstream_script.py`.
"""

import argparse
import math
import multiprocessing
import os
import subprocess
import threading
import time

import hfo_py


def chase_and_shoot(port, episodes):
    env = hfo_py.HFOEnvironment()
    env.connectToServer(hfo_py.LOW_LEVEL_FEATURE_SET, hfo_py.get_config_path(), port, "localhost", "base_left", False)
    steps, goals, started = 0, 0, time.perf_counter()
    for _ in range(episodes):
        status = hfo_py.IN_GAME
        while status == hfo_py.IN_GAME:
            state = env.getState()
            ball = math.degrees(math.atan2(state[51], state[52]))
            if state[12] > 0:
                env.act(hfo_py.KICK, 60, math.degrees(math.atan2(state[13], state[14])))
            elif abs(ball) > 20:
                env.act(hfo_py.TURN, ball)
            else:
                env.act(hfo_py.DASH, 100, 0)
            status = env.step()
            steps += 1
        goals += status == hfo_py.GOAL
    speed = steps / (time.perf_counter() - started)
    print(f"Agent {env.getUnum()} played {episodes} episodes with {goals} goals at {speed:.0f} steps/s\n", end="")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, default=6000)
    parser.add_argument("--episodes", type=int, default=100)
    options = parser.parse_args()
    flags = f"--headless --fullstate --no-logging --offense-agents 2 --frames-per-trial 500 --port {options.port}"
    environment = {**os.environ, "PYTHONUNBUFFERED": "1"}
    server = subprocess.Popen(
        [hfo_py.get_hfo_path(), *flags.split()], stdout=subprocess.PIPE, text=True, env=environment
    )
    agents = []
    while len(agents) < 2:
        if next(server.stdout).startswith("Waiting for player-controlled agent"):
            agents.append(
                multiprocessing.get_context("spawn").Process(
                    target=chase_and_shoot, args=(options.port, options.episodes)
                )
            )
            agents[-1].start()
    threading.Thread(target=server.stdout.read, daemon=True).start()  # a full pipe would stop the server
    for agent in agents:
        agent.join()
    server.terminate()
    server.wait()


if __name__ == "__main__":
    main()
