"""Numbers and times as people write them, in Chinese and English. Each has one reading, or is refused."""
