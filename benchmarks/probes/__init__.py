"""Programs that run inside a contender's environment. Each checks its answers and prints lines of JSON."""


def expect(actual: object, expected: object) -> None:
    """Stop the run on a wrong answer: an error path may well be faster than the work."""
    if actual != expected:
        raise SystemExit(f"wrong answer: expected {expected!r:.200}, got {actual!r:.200}")
