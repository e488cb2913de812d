"""Networks and their optimizers. They know no game and no algorithm."""
