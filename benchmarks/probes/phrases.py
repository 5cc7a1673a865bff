"""The time phrases that both surehand and Recognizers-Text read."""

from datetime import datetime

NOW = datetime(2025, 5, 14, 10, 20)
PHRASES = {"zh": "明天下午{}点{}分", "en": "tomorrow at {}:{} pm"}


def phrase(language: str, number: int) -> tuple[str, datetime]:
    """One of 550 phrases, and the instant that it names."""
    hour, minute = 1 + number % 11, 10 + number % 50
    return PHRASES[language].format(hour, minute), NOW.replace(day=NOW.day + 1, hour=hour + 12, minute=minute)
