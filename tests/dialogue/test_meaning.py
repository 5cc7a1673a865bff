"""The dialogue with an embedding function, which here knows three topics."""

from surehand import Context, Dialogue, SkillSet, skill

TOPICS = [("weather", "umbrella"), ("lamp", "gloomy")]


def embed(texts):
    found = [[float(any(word in text.lower() for word in topic)) for topic in TOPICS] for text in texts]
    return [[*each, float(not any(each))] for each in found]


@skill(effect="read", examples=["weather in {city}"])
def weather(city: str) -> str:
    """Give the weather."""
    return f"Rain in {city}."


@skill
def lamp() -> str:
    """Switch the lamp on."""
    return "On."


def talk(*texts, **options):
    dialogue = Dialogue(SkillSet([weather, lamp], "sqlite://"), **options)
    return [dialogue.reply_sync(text, context=Context(user="li")) for text in texts]


def test_a_request_that_shares_no_word_is_found_by_meaning():
    assert talk("umbrella needed?")[0].state == "unknown"
    asked, done = talk("umbrella needed?", "Paris", embed=embed)
    assert (asked.state, done.result.value) == ("asking", "Rain in Paris.")


def test_a_write_found_by_meaning_is_still_read_back():
    assert [turn.state for turn in talk("so gloomy here", "yes", embed=embed)] == ["confirming", "done"]


def test_chatter_fits_nothing():
    assert talk("tell me a joke", embed=embed)[0].state == "unknown"
