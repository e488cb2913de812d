"""Mid- and high-level actions: each becomes one plain command a cycle, as upstream's are seen to in recordings."""
