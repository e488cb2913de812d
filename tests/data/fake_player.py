"""A RoboCup player that runs on the spot, or misbehaves: `fake_player.py PORT TEAM [HABIT [EPISODES]]`."""

import os
import socket
import subprocess
import sys

port, team, habit, episodes = [*sys.argv[1:], "", "0"][:4]
print("warming up", os.environ.get("GREETING", ""), flush=True)
if habit == "absent":
    sys.exit("no formation file")
if habit == "spawning":
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)  # a fake helper"], start_new_session=True)
link = socket.socket(type=socket.SOCK_DGRAM)
link.settimeout(30)
link.sendto(f"(init {'Other' if habit == 'renamed' else team} (version 15))\0".encode(), ("127.0.0.1", int(port)))
ended = cycles = 0
while True:
    message, server = link.recvfrom(9000)
    ended += any(word in message for word in (b"referee GOAL", b"referee OUT_OF", b"referee CAPTURED"))
    if message.startswith(b"(think)") and habit != "mute":
        cycles += habit == "crashing" and ended >= int(episodes)
        if cycles > 15:
            os.abort()
        link.sendto(b"(done)\0" if habit == "idle" else b"(turn 20)(done)\0", server)
