# For `promtool test rules`. Each series has one sample a minute.
rule_files: [../monitoring/alerts.yaml]
tests:
  # One replica hands over to another, which then goes too.
  - interval: 1m
    input_series:
      - series: kube_manager_watch_up{job="widgets", instance="a"}
        values: 1x10 stale
      - series: kube_manager_watch_up{job="widgets", instance="b"}
        values: _x11 1x29 stale
    alert_rule_test:
      - {alertname: OperatorGone, eval_time: 35m, exp_alerts: []}
      - alertname: OperatorGone
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: widgets, severity: critical}
            exp_annotations:
              summary: No replica of widgets reports a watch any more.
              description: Its Pods are down, or none leads, or they cannot be scraped.

  # A standby is no fault, nor is another program's Lease.
  - interval: 1m
    input_series:
      - series: leader_election_master_status{job="widgets", instance="a", name="lock"}
        values: 1x20 0x20
      - series: leader_election_master_status{job="widgets", instance="b", name="lock"}
        values: 0x40
      - series: kube_manager_election_failing{job="widgets", instance="b", name="lock"}
        values: 0x40
      - series: leader_election_master_status{job="scheduler"}
        values: 0x40
    alert_rule_test:
      - {alertname: OperatorHasNoLeader, eval_time: 20m, exp_alerts: []}
      - alertname: OperatorHasNoLeader
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: widgets, name: lock, severity: critical}
            exp_annotations:
              summary: No replica of widgets holds the Lease lock.
              description: Nothing is reconciled. See who holds the Lease, and the replicas' logs.

  - interval: 1m
    input_series:
      - series: kube_manager_election_failing{job="widgets", instance="a", name="lock"}
        values: 1x5 0x20 1x20
    alert_rule_test:
      - {alertname: OperatorElectionFailing, eval_time: 20m, exp_alerts: []}
      - alertname: OperatorElectionFailing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: widgets, instance: a, name: lock, severity: warning}
            exp_annotations:
              summary: a cannot use the Lease lock.
              description: This replica could not take over. Check its RBAC and its connection.

  - interval: 1m
    input_series:
      - series: kube_manager_controller_waiting{job="widgets", controller="widget"}
        values: 1x5 0x20 1x20
    alert_rule_test:
      - {alertname: OperatorControllerWaiting, eval_time: 20m, exp_alerts: []}
      - alertname: OperatorControllerWaiting
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: widgets, controller: widget, severity: critical}
            exp_annotations:
              summary: The controller widget waits for a watch.
              description: It reconciles nothing. The log names the missing CRD, verb or cluster.

  - interval: 1m
    input_series:
      - series: kube_manager_watch_up{job="widgets", cluster="hub", kind="Widget"}
        values: 0x5 1x20 0x20
    alert_rule_test:
      - {alertname: OperatorWatchDown, eval_time: 20m, exp_alerts: []}
      - alertname: OperatorWatchDown
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: widgets, cluster: hub, kind: Widget, severity: warning}
            exp_annotations:
              summary: The watch of Widget in hub is down.
              description: Its cache is stale or empty. The log has the server's answer.

  # A watch that is down has its own alert.
  - interval: 1m
    input_series:
      - series: kube_manager_watch_silence_seconds{job="widgets", cluster="hub", kind="Widget"}
        values: 60x20 120+60x30
      - series: kube_manager_watch_up{job="widgets", cluster="hub", kind="Widget"}
        values: 1x50
      - series: kube_manager_watch_silence_seconds{job="widgets", kind="Down"}
        values: 1000x50
      - series: kube_manager_watch_up{job="widgets", kind="Down"}
        values: 0x50
    alert_rule_test:
      - {alertname: OperatorWatchSilent, eval_time: 20m, exp_alerts: []}
      - alertname: OperatorWatchSilent
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: widgets, cluster: hub, kind: Widget, severity: warning}
            exp_annotations:
              summary: The watch of Widget in hub hears nothing.
              description: Not even bookmarks arrive. Suspect a proxy in front of the API server.

  - interval: 1m
    input_series:
      - series: kube_manager_undecodable_object{job="widgets", kind="Widget", object="shop/blue"}
        values: 1x30
    alert_rule_test:
      - {alertname: OperatorObjectUndecodable, eval_time: 10m, exp_alerts: []}
      - alertname: OperatorObjectUndecodable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: widgets, kind: Widget, object: shop/blue, severity: warning}
            exp_annotations:
              summary: Widget shop/blue does not decode.
              description: It is not reconciled until it is corrected. The log names the field.

  - interval: 1m
    input_series:
      - series: kube_manager_controller_failing_keys{job="widgets", controller="widget"}
        values: 3x10 0x30 1x40
    alert_rule_test:
      - {alertname: OperatorReconcilesFailing, eval_time: 40m, exp_alerts: []}
      - alertname: OperatorReconcilesFailing
        eval_time: 80m
        exp_alerts:
          - exp_labels: {job: widgets, controller: widget, severity: warning}
            exp_annotations:
              summary: The controller widget keeps failing on some objects.
              description: The log names each object and its error.

  - interval: 1m
    input_series:
      - series: workqueue_longest_running_processor_seconds{job="widgets", controller="widget"}
        values: 0+60x40
      - series: kube_manager_controller_waiting{job="widgets", controller="widget"}
        values: 0x40
      - series: workqueue_longest_running_processor_seconds{job="scheduler"}
        values: 9000x40
    alert_rule_test:
      - {alertname: OperatorReconcileStuck, eval_time: 20m, exp_alerts: []}
      - alertname: OperatorReconcileStuck
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: widgets, controller: widget, severity: warning}
            exp_annotations:
              summary: A reconcile of widget has run for half an hour.
              description: Its object gets no other run, and it may hold up a worker.

  # Ten keys a minute wait for a second each, and then for two minutes.
  - interval: 1m
    input_series:
      - series: workqueue_queue_duration_seconds_sum{job="widgets", controller="widget"}
        values: 0+10x30 1500+1200x40
      - series: workqueue_queue_duration_seconds_count{job="widgets", controller="widget"}
        values: 0+10x70
      - series: kube_manager_controller_waiting{job="widgets", controller="widget"}
        values: 0x70
    alert_rule_test:
      - {alertname: OperatorQueueSlow, eval_time: 30m, exp_alerts: []}
      - alertname: OperatorQueueSlow
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: widgets, controller: widget, severity: warning}
            exp_annotations:
              summary: Objects wait over a minute for the controller widget.
              description: It needs more workers or a higher rate limit.

  - interval: 1m
    input_series:
      - series: controller_runtime_reconcile_panics_total{job="widgets", controller="widget"}
        values: 2x20 3x20
    alert_rule_test:
      - {alertname: OperatorReconcilerPanicked, eval_time: 20m, exp_alerts: []}
      - alertname: OperatorReconcilerPanicked
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: widgets, controller: widget, severity: warning}
            exp_annotations:
              summary: The controller widget panicked.
              description: This is a bug in the operator. The log has the message.

  - interval: 1m
    input_series:
      - series: controller_runtime_webhook_panics_total{job="widgets"}
        values: 2x20 3x20
    alert_rule_test:
      - {alertname: OperatorWebhookPanicked, eval_time: 20m, exp_alerts: []}
      - alertname: OperatorWebhookPanicked
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: widgets, severity: warning}
            exp_annotations:
              summary: A webhook of widgets panicked.
              description: This is a bug in the operator, and the request was refused.

  # One bad read, as during a renewal, is no fault.
  - interval: 1m
    input_series:
      - series: certwatcher_read_certificate_errors_total{job="widgets", instance="a"}
        values: 0 1x30 7+6x30
    alert_rule_test:
      - {alertname: OperatorCertificateUnreadable, eval_time: 20m, exp_alerts: []}
      - alertname: OperatorCertificateUnreadable
        eval_time: 55m
        exp_alerts:
          - exp_labels: {job: widgets, instance: a, severity: warning}
            exp_annotations:
              summary: a cannot reload its certificate.
              description: It serves the last good one, which will expire.
