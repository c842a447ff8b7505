"""What the node has counted since it started. No label holds a received value."""

from prometheus_client import Counter, Histogram

_SECONDS = (0.25, 0.5, 1, 2, 5, 10, 30, 60, 300, 1800)

STORES = Counter("triage_stores", "C-STORE requests, by what became of them", ["outcome"])
RESULTS = Counter("triage_results", "Films given their outcome", ["priority"])
FAILED_ATTEMPTS = Counter("triage_failed_attempts", "Attempts at a film that cost a worker")
DELIVERIES = Counter("triage_deliveries", "Attempts at a delivery", ["destination", "outcome"])
CATCH_UPS = Counter("triage_catch_ups", "Searches of the PACS for missed films", ["outcome"])
RESULT_SECONDS = Histogram(
    "triage_result_seconds", "From a film's arrival to its outcome", buckets=_SECONDS
)
DELIVERY_SECONDS = Histogram(
    "triage_delivery_seconds",
    "From a film's arrival to the acceptance of its report",
    ["destination"],
    buckets=_SECONDS,
)
