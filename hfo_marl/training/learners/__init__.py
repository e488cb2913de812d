"""What keeps an algorithm's experience, and decides when it learns."""
