"""The training loop, and what joins the other parts: connections, ranks, evaluation."""
