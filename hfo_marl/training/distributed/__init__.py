"""What ranks do together: their groups, the exchange of every step, and Ape-X (Horgan et al. 2018)."""
