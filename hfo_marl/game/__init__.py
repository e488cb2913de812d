"""The vocabulary of the game: actions, statuses, features, scenarios and rewards. It imports no other part."""
