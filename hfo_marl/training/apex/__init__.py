"""Ape-X (Horgan et al. 2018): acting teams feed the first team, rank to rank, over torch.distributed."""
