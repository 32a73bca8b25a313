# An incident is routed by its action, as named in the costs file. With no costs file the action
# is "alert". Alerts about the daemon itself are routed by severity.
route:
  receiver: tickets
  group_by: [alertname, instance, action]
  group_wait: 15s
  repeat_interval: 12h
  routes:
    - matchers: ['action =~ "page|alert"']
      receiver: pager
    - matchers: ['severity = "page"']
      receiver: pager

# A daemon that has stalled falls behind: one notice is enough.
inhibit_rules:
  - source_matchers: ['alertname = "OutlaneStalled"']
    target_matchers: ['alertname =~ "OutlaneLagGrowing|OutlaneRecordsOld"']
    equal: [instance]

receivers:
  - name: pager
    pagerduty_configs:
      - routing_key_file: /run/secrets/pagerduty-routing-key
        description: "{{ .CommonLabels.instance }}: {{ (index .Alerts 0).Annotations.summary }}"
        details:
          runbook: "{{ .CommonAnnotations.runbook }}"
        # For an incident, the daemon's /incidents, which names each key and reason.
        client: Outlane
        client_url: "{{ or .CommonAnnotations.link (index .Alerts 0).GeneratorURL }}"

  - name: tickets
    slack_configs:
      - api_url_file: /run/secrets/slack-webhook-url
        send_resolved: true
        title: "{{ .Status }}: {{ .CommonLabels.alertname }} on {{ .CommonLabels.instance }}"
        title_link: "{{ or .CommonAnnotations.link (index .Alerts 0).GeneratorURL }}"
        text: "{{ range .Alerts }}{{ .Annotations.summary }}\n{{ end }}{{ .CommonAnnotations.runbook }}"
