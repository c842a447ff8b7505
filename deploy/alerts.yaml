# Prometheus rules, for nodes that are scraped as the job "triage-node".
# critical: urgent films may be going unannounced now. warning: look at it today.
groups:
  - name: triage-node
    rules:
      - alert: TriageNodeDown
        expr: up{job="triage-node"} == 0 or absent(up{job="triage-node"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The node does not answer. Start it, and read its log.

      - alert: TriageNoWorker
        # Leave out any node that is meant to have no workers.
        expr: triage_workers_ready == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No worker can assess a film. /healthz gives the cause.

      - alert: TriageFilmsWaiting
        expr: triage_queue_age_seconds > 300
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: A film has had no outcome for five minutes. See `triage-node status`.

      - alert: TriageReportsWaiting
        # A rejected message waits for `retry`, and has an alert of its own.
        expr: >
          triage_outbox_age_seconds > 600 and triage_outbox_reports > triage_outbox_rejected
          unless ignoring (destination) triage_silent == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.destination }} is ten minutes behind. See `triage-node status`."

      - alert: TriageFilmsRefused
        # A series may begin with its first event, which increase() does not see.
        expr: >
          increase(triage_stores_total{outcome="not_stored"}[10m]) > 0
          or (
            triage_stores_total{outcome="not_stored"} > 0
            unless last_over_time(triage_stores_total[1d] offset 10m)
          )
        labels: { severity: critical }
        annotations:
          summary: The node could not store a film. Look at its disk and its database.

      - alert: TriageMessagesRejected
        expr: triage_outbox_rejected > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.destination }} rejected a message. Mend the cause, and `retry`."

      - alert: TriageFilmsSetAside
        expr: triage_set_aside_films > 0
        labels: { severity: warning }
        annotations:
          summary: A film was set aside, and not assessed. Mend the cause, and `retry`.

      - alert: TriageNoFilms
        # Set this to the site's longest quiet spell. The age is NaN until the first film.
        expr: triage_last_film_age_seconds > 4 * 3600
        labels: { severity: warning }
        annotations:
          summary: No film has come for four hours. Look at the routing of the PACS.

      - alert: TriageCatchUpFailing
        expr: increase(triage_catch_ups_total{outcome="failed"}[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The node cannot ask the PACS for missed films. Run `triage-node check`.

      - alert: TriageDiskFilling
        expr: triage_disk_days_left < 7 or triage_disk_spare_bytes < 2 ^ 30
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Films will soon be refused. Free space, or lower keep_days.

      - alert: TriagePrioritiesShifted
        expr: abs(triage_priority_share - triage_priority_share offset 7d) > 0.2
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: >-
            The share of {{ $labels.priority }} is unlike last week's. Ask whether the films or
            their processing have changed.
