# yaml-language-server: $schema=schema/platform.json
defaults:
  daily_budget: {usd: 10}
