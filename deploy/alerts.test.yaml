# promtool test rules deploy/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 5m # the last test spans a week

tests:
  - name: a quiet, new or silent node raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="triage-node"}', values: 1x30 }
      - { series: triage_workers_ready, values: 0 0 1x28 }
      - { series: triage_queue_age_seconds, values: 2x30 }
      - { series: triage_last_film_age_seconds, values: NaN NaN NaN 60+60x27 }
      - { series: triage_set_aside_films, values: 0x30 }
      - { series: triage_disk_days_left, values: 90x30 }
      - { series: triage_disk_spare_bytes, values: 1e11x30 }
      - { series: 'triage_stores_total{outcome="received"}', values: 1+1x30 }
      - { series: 'triage_catch_ups_total{outcome="failed"}', values: 1 2x29 }
      - { series: triage_silent, values: 1x30 }
      - { series: 'triage_outbox_age_seconds{destination="PACS"}', values: 9000x30 }
      - { series: 'triage_outbox_reports{destination="PACS"}', values: 3x30 }
      - { series: 'triage_outbox_rejected{destination="PACS"}', values: 0x30 }
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[30m])
        eval_time: 30m
        exp_samples: []

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - { series: 'up{job="triage-node"}', values: 0x30 }
      - { series: triage_workers_ready, values: 0x30 }
      - { series: triage_queue_age_seconds, values: 0+60x30 }
      - { series: triage_last_film_age_seconds, values: 14000+60x30 }
      - { series: triage_set_aside_films, values: 1x30 }
      - { series: triage_disk_days_left, values: 6x30 }
      - { series: 'triage_stores_total{outcome="not_stored"}', values: 1+1x30 }
      - { series: 'triage_catch_ups_total{outcome="failed"}', values: 1+1x30 }
      - { series: triage_silent, values: 0x30 }
      - { series: 'triage_outbox_age_seconds{destination="PACS"}', values: 0+60x30 }
      - { series: 'triage_outbox_reports{destination="PACS"}', values: 3x30 }
      - { series: 'triage_outbox_rejected{destination="PACS"}', values: 0x30 }
      - { series: 'triage_outbox_age_seconds{destination="RIS"}', values: 0+60x30 }
      - { series: 'triage_outbox_reports{destination="RIS"}', values: 1x30 }
      - { series: 'triage_outbox_rejected{destination="RIS"}', values: 1x30 }
    promql_expr_test:
      - expr: &firing count by (alertname, destination) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { value: 1, labels: '{alertname="TriageNodeDown"}' }
          - { value: 1, labels: '{alertname="TriageNoWorker"}' }
          - { value: 1, labels: '{alertname="TriageFilmsWaiting"}' }
          - { value: 1, labels: '{alertname="TriageReportsWaiting", destination="PACS"}' }
          - { value: 1, labels: '{alertname="TriageFilmsRefused"}' }
          - { value: 1, labels: '{alertname="TriageMessagesRejected", destination="RIS"}' }
          - { value: 1, labels: '{alertname="TriageFilmsSetAside"}' }
          - { value: 1, labels: '{alertname="TriageNoFilms"}' }
          - { value: 1, labels: '{alertname="TriageCatchUpFailing"}' }
          - { value: 1, labels: '{alertname="TriageDiskFilling"}' }

  - name: the first refused film counts, for ten minutes
    interval: 1m
    input_series:
      - { series: 'up{job="triage-node"}', values: 1x30 }
      - { series: 'triage_stores_total{outcome="not_stored"}', values: _x5 1x25 }
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples: [{ value: 1, labels: '{alertname="TriageFilmsRefused"}' }]
      - { expr: *firing, eval_time: 20m, exp_samples: [] }

  - name: a node that nobody scrapes is down
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: [{ value: 1, labels: '{alertname="TriageNodeDown"}' }]

  - name: a share that has moved since last week
    interval: 5m
    input_series:
      - { series: 'up{job="triage-node"}', values: 1x2100 }
      - { series: 'triage_priority_share{priority="routine"}', values: 0.6x2000 0.3x100 }
      - { series: 'triage_priority_share{priority="stat"}', values: 0.05x2000 0.07x100 }
    promql_expr_test:
      - expr: *firing
        eval_time: 7d7h
        exp_samples: [{ value: 1, labels: '{alertname="TriagePrioritiesShifted"}' }]
