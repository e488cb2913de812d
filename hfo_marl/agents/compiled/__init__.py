"""The CPU fast path of `networks.Mlp`. It changes no result beyond rounding."""
