"""The games that --env names: any PettingZoo parallel environment, or a Gymnasium one."""
