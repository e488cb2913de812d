"""What a process needs beside others: groups of ranks, signals, tuning and free memory."""
