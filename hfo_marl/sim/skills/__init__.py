"""Upstream's mid- and high-level actions, by our own rules that are modelled on what upstream's were seen to do.

In each step a skill becomes one dash, turn, kick or tackle. One that can do nothing fails, which shows in the feature
for the last action's success. Every skill lowers its dashes so that stamina stays above 2,400. A shot or a pass is
*open* if no opponent can get to the ball on its way.

Skills:
    KICK_TO: Kicks towards a point at a given speed, after up to two kicks that place the ball. If an opponent leaves no
        way to that speed, it holds the ball and fails.
    MOVE_TO: Runs to the point, to within 0.25 m.
    GO_TO_BALL: Runs to where the ball is.
    DRIBBLE_TO: Dribbles to the point, round any opponent, and holds the ball within 1 m of it.
    INTERCEPT: Runs to meet the ball. If no opponent presses, it lets a ball that rolls forward gain ground first.
    MOVE: Tackles if that is likely to work, with a foul outside its own box. Intercepts if it is first to the ball, and
        otherwise takes the position that a `base` player would.
    SHOOT: Plays the surest open shot, with up to three kicks.
    PASS: Plays the best open pass: to a teammate's feet (6 to 40 m), its side (2 to 35 m), or the space ahead of it.
    DRIBBLE: Plays the touch that gains most ground or opens a shot, among those that no opponent reaches first. If none
        gains, it holds the ball. It never shoots.
    DEFEND_GOAL: Runs to the line 5.5 m in front of the goal, on the ball's side.
    REDUCE_ANGLE_TO_GOAL: Runs into the widest gap that its teammates leave between ball and goal, near the ball.
    MARK_PLAYER: Runs between the marked player and the attacker at the ball. It fails if no other attacker is within 5
        m of the ball.
    REORIENT: Runs after the ball if the player has just played a touch, and otherwise fails. Upstream's also looks for
        the ball, and receives a pass that a teammate has announced.

Upstream's have quirks that affect goal rates, so these have them too:

- `PASS` keeps to the offside rule, although the referee does not. It leaves out a teammate who is over 1 m beyond both
  the ball and the second-deepest opponent. So against a lone keeper no pass goes ahead of the ball.
- `PASS` ignores the shirt number, and passes into space only within 120 degrees of where the player faces.
- If no shot is open, `SHOOT` repeats the last open one that the player saw, in any episode. Before the first,
  upstream's stops the ball. Ours does so only against a keeper who comes out behind a defender, as Helios's does.
  Otherwise it draws a corner, because a batch has many first episodes where a server has one.
- `INTERCEPT` and `MOVE` take the ball to be at rest whenever an opponent can kick it, and overestimate a distant
  opponent's reach by up to 0.5 m. So a defender runs after a dribbler, and does not cut it off.
"""
