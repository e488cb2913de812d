"""The simulator. Its physics, referee and features are upstream's, with four exceptions.

- An episode's last observation is the true one. Upstream shows the next episode's start instead.
- Players keep their body angles between episodes, and on a new server they face +x. In a batch of matches the first
  angles are random, like later ones.
- A ball that is 1.03 to 1.084 m away counts as kickable only if the player could not catch up with it later. The
  simulator estimates that with a simpler model than upstream's client.
- A catch moves the keeper onto the ball without stopping it. On upstream, rounding then decides whether the ball
  rebounds or rolls on, as it did after 28 of 55 recorded catches. The simulator tosses a coin, and without noise the
  ball always rolls on.

HFO's referee allows a *foul*: a tackle on a ball that an opponent can kick. It works more often than a plain tackle,
and then does not freeze the player. Scripted players and `MOVE` may foul, and an agent's `TACKLE` never does.
"""
