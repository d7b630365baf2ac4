# Prometheus rules for any operator on kube-manager: see docs/managers/operating.md.
# The replicas of one operator must share their job and namespace labels.
groups:
  - name: kube-manager
    rules:
      - alert: OperatorGone
        expr: |
          max by (job, namespace) (max_over_time(kube_manager_watch_up[6h]))
          unless max by (job, namespace) (kube_manager_watch_up)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No replica of {{ $labels.job }} reports a watch any more."
          description: Its Pods are down, or none leads, or they cannot be scraped.

      # The second half leaves out Kubernetes' own components, which export the first too.
      - alert: OperatorHasNoLeader
        expr: |
          max by (job, namespace, name) (leader_election_master_status) == 0
          and max by (job, namespace, name) (kube_manager_election_failing)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica of {{ $labels.job }} holds the Lease {{ $labels.name }}."
          description: Nothing is reconciled. See who holds the Lease, and the replicas' logs.

      - alert: OperatorElectionFailing
        expr: kube_manager_election_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use the Lease {{ $labels.name }}."
          description: This replica could not take over. Check its RBAC and its connection.

      - alert: OperatorControllerWaiting
        expr: kube_manager_controller_waiting == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The controller {{ $labels.controller }} waits for a watch."
          description: It reconciles nothing. The log names the missing CRD, verb or cluster.

      - alert: OperatorWatchDown
        expr: kube_manager_watch_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The watch of {{ $labels.kind }} in {{ $labels.cluster }} is down."
          description: Its cache is stale or empty. The log has the server's answer.

      - alert: OperatorWatchSilent
        expr: kube_manager_watch_silence_seconds > 900 and kube_manager_watch_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The watch of {{ $labels.kind }} in {{ $labels.cluster }} hears nothing."
          description: Not even bookmarks arrive. Suspect a proxy in front of the API server.

      - alert: OperatorObjectUndecodable
        expr: kube_manager_undecodable_object == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.object }} does not decode."
          description: It is not reconciled until it is corrected. The log names the field.

      - alert: OperatorReconcilesFailing
        expr: kube_manager_controller_failing_keys > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The controller {{ $labels.controller }} keeps failing on some objects."
          description: The log names each object and its error.

      - alert: OperatorReconcileStuck
        expr: |
          workqueue_longest_running_processor_seconds > 1800
          and on (job, instance, controller) kube_manager_controller_waiting
        labels: {severity: warning}
        annotations:
          summary: "A reconcile of {{ $labels.controller }} has run for half an hour."
          description: Its object gets no other run, and it may hold up a worker.

      - alert: OperatorQueueSlow
        expr: |
          rate(workqueue_queue_duration_seconds_sum[10m])
          / rate(workqueue_queue_duration_seconds_count[10m]) > 60
          and on (job, instance, controller) kube_manager_controller_waiting
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Objects wait over a minute for the controller {{ $labels.controller }}."
          description: It needs more workers or a higher rate limit.

      # The rest also cover operators on controller-runtime.
      - alert: OperatorReconcilerPanicked
        expr: increase(controller_runtime_reconcile_panics_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The controller {{ $labels.controller }} panicked."
          description: This is a bug in the operator. The log has the message.

      - alert: OperatorWebhookPanicked
        expr: increase(controller_runtime_webhook_panics_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A webhook of {{ $labels.job }} panicked."
          description: This is a bug in the operator, and the request was refused.

      - alert: OperatorCertificateUnreadable
        expr: increase(certwatcher_read_certificate_errors_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reload its certificate."
          description: It serves the last good one, which will expire.
