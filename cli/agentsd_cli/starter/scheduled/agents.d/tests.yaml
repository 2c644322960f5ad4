# yaml-language-server: $schema=../schema/manifest.json
#
# `platform test` runs these offline, in an empty workspace.
kind: Test
name: a-tick-writes-the-report
trigger: morning
event: {scheduled_at: "2030-01-31T09:00:00Z"}
files: {inbox/invoice.txt: Please pay.}
expect:
  files:
    reports/2030-01-31.md: |
      # 2030-01-31: 1 in the inbox
      - inbox/invoice.txt
