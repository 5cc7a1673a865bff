"""Prometheus metrics: counters of this process, and gauges that are read from the store at each scrape."""

import os
from collections.abc import Iterator
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from surehand.skillset import SkillSet
from surehand.store import Store

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    """The metrics of one app. No label holds a user, a tenant or any text that a caller chose."""

    def __init__(self, skills: SkillSet) -> None:
        self._skills = skills
        self._registry = registry = CollectorRegistry()
        requests = Counter("surehand_http_requests", "HTTP requests.", ["route", "status"], registry=registry)
        calls = Counter("surehand_calls", "Calls that have ended.", ["skill", "outcome"], registry=registry)
        repaired = Counter("surehand_repaired_calls", "Calls that needed a repair.", ["skill"], registry=registry)
        seconds = Histogram("surehand_call_seconds", "Time of a call.", ["skill"], registry=registry, buckets=_BUCKETS)
        self._requests, self._calls = cache(requests.labels), cache(calls.labels)
        self._repaired, self._seconds = cache(repaired.labels), cache(seconds.labels)
        skills.store.recorder.observers.add(self)

    def count_request(self, route: str, status: int) -> None:
        """Count a request, by the pattern of its path."""
        self._requests(route, status).inc()

    def __call__(self, records: list[dict[str, Any]]) -> None:
        """Count calls by their records. This runs in the recorder's thread, so no call waits for it."""
        for record in records:
            if "turn" not in record:
                skill = record["skill"] if record["skill"] in self._skills else "(unknown)"
                self._calls(skill, record["outcome"]).inc()
                self._seconds(skill).observe(record["duration_ms"] / 1000)
                if record["repairs"]:
                    self._repaired(skill).inc()

    def exposition(self, waiting: dict[str, int] | None) -> bytes:
        """All of them as text. `waiting` is from `count_waiting`, or None if the store did not answer."""
        counters = self._registry
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # Any of the processes may be the one that is scraped.
            counters = CollectorRegistry()
            MultiProcessCollector(counters)  # type: ignore[no-untyped-call]
        return generate_latest(counters) + generate_latest(_Gauges(waiting))


def count_waiting(store: Store) -> dict[str, int]:
    """How many things of each kind wait for a person."""
    store.recorder.flush()
    return {"approval": len(store.approvals.pending()), "unknown_outcome": len(store.keys.unknown())}


class _Gauges(Collector):
    def __init__(self, waiting: dict[str, int] | None) -> None:
        self._waiting = waiting

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("surehand_store_up", "Whether the store answers.", int(self._waiting is not None))
        waiting = GaugeMetricFamily("surehand_waiting", "What waits for a person, in the whole store.", labels=["kind"])
        for kind, count in (self._waiting or {}).items():
            waiting.add_metric([kind], count)
        yield waiting
