"""The desk's vitals, in Prometheus's text format."""

from collections.abc import Iterable, Iterator

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from hitl.queries.vitals import Vitals
from hitl.store.run_times import BOUNDS

MEDIA_TYPE = CONTENT_TYPE_PLAIN_0_0_4
_STATUSES = ("idle", "waiting", "failed", "stopped")


def text(vitals: Vitals, agents: Iterable[str]) -> bytes:
    """One scrape. These agents are listed before their first run, so that its failure counts."""
    return generate_latest(_Scrape(vitals, agents))


class _Scrape(Collector):
    def __init__(self, vitals: Vitals, agents: Iterable[str]) -> None:
        self._vitals = vitals
        self._agents = sorted({*agents, *(row.agent for row in vitals.run_times)})

    def collect(self) -> Iterator[Metric]:
        vitals = self._vitals
        for name, about, value in (
            ("reviews_waiting", "Open reviews.", vitals.waiting),
            ("oldest_review_age_seconds", "The longest wait so far.", vitals.oldest_seconds),
            ("runs_queued", "Runs that no worker has taken.", vitals.unfinished["queued"]),
            ("runs_running", "Runs in progress.", vitals.unfinished["running"]),
            ("notices_unsent", "Notices in the outbox.", vitals.unsent),
        ):
            yield GaugeMetricFamily(f"hitl_{name}", about, value)
        ended = CounterMetricFamily("hitl_runs", "Runs that ended.", labels=["agent", "status"])
        times = HistogramMetricFamily("hitl_run_seconds", "From queued to ended.", labels=["agent"])
        for agent in self._agents:
            rows = [row for row in vitals.run_times if row.agent == agent]
            for status in _STATUSES:
                ended.add_metric([agent, status], sum(r.runs for r in rows if r.status == status))
            buckets = [
                (floatToGoString(bound), sum(row.runs for row in rows if row.bucket <= number))  # type: ignore[no-untyped-call]
                for number, bound in enumerate(BOUNDS)
            ]
            times.add_metric([agent], buckets, sum(row.seconds for row in rows))
        yield from (ended, times)
