scrape_configs:
  - job_name: agentsd
    scrape_interval: 15s
    authorization:
      credentials_file: agentsd.token # beside this file
    static_configs:
      - targets: ["127.0.0.1:8000"]
