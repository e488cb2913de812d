"""Between Gymnasium's spaces, which a game of --env has, and the rows and moves that agents have."""
