"""Ape-X (Horgan et al. 2018, "Distributed Prioritized Experience Replay").

The first team's ranks play and learn as usual, with prioritized replay. Each of the other K teams, the *acting teams*,
plays with a fixed epsilon, 0.4^(1 + alpha i / (K - 1)) for team i. When its finished episodes have --send-steps steps,
or a second has passed, it sends them with their first priorities, and gets the newest weights.

A learner queues at most one batch from each team, takes in at most --actor-steps-per-update steps an update, and never
waits. The run's totals count what has reached the learners, and an acting rank's logs describe its own team. A team
that is silent for --rank-timeout plus --server-timeout counts as lost.
"""
