"""The desk's figures, in Prometheus's text format."""

from collections.abc import Iterable, Iterator

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from hitl.desk.rows import Metrics

_STATUSES = ("idle", "waiting", "failed", "stopped")


def text(metrics: Metrics, agents: Iterable[str]) -> bytes:
    """Return the metrics as text. Every agent starts at zero, so its first failure is a rise."""
    return generate_latest(_Collector(metrics, agents))


class _Collector(Collector):
    def __init__(self, metrics: Metrics, agents: Iterable[str]) -> None:
        self._metrics = metrics
        self._agents = sorted({*agents, *(row.agent for row in metrics.run_times)})

    def collect(self) -> Iterator[Metric]:
        metrics = self._metrics
        for name, about, value in (
            ("reviews_waiting", "Open reviews.", metrics.open_reviews),
            (
                "oldest_review_age_seconds",
                "The longest wait so far.",
                metrics.oldest_review_seconds,
            ),
            ("runs_queued", "Runs that no worker has taken.", metrics.unfinished_runs["queued"]),
            ("runs_running", "Runs in progress.", metrics.unfinished_runs["running"]),
            ("notices_unsent", "Notices in the outbox.", metrics.unsent_notices),
        ):
            yield GaugeMetricFamily(f"hitl_{name}", about, value)
        ended = CounterMetricFamily("hitl_runs", "Runs that ended.", labels=["agent", "status"])
        times = HistogramMetricFamily("hitl_run_seconds", "From queued to ended.", labels=["agent"])
        for agent in self._agents:
            rows = [row for row in metrics.run_times if row.agent == agent]
            for status in _STATUSES:
                ended.add_metric([agent, status], sum(r.runs for r in rows if r.status == status))
            buckets = [
                (floatToGoString(bound), sum(row.runs for row in rows if row.bucket <= number))  # type: ignore[no-untyped-call]
                for number, bound in enumerate(metrics.bucket_bounds)
            ]
            times.add_metric([agent], buckets, sum(row.seconds for row in rows))
        yield from (ended, times)
