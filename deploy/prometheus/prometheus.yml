global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: outlane
    file_sd_configs:
      - files: [targets.yml]

# To notify people, start Alertmanager with ../alertmanager/alertmanager.yml and add:
#
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["127.0.0.1:9093"]
