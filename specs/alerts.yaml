# Who is told. All of this is under a target, so a run on a laptop pages nobody.

targets:
  production:
    channels:
      # Any Apprise URL: slack://, pagerduty://, mailtos://, jsons:// and many more.
      oncall:
        url: ${env:ONCALL_URL}
        repeat_interval: 4 hours # a reminder while an incident stays open
      data_team:
        url: ${env:DATA_TEAM_URL}
        repeat_interval: 1 day

    notifications:
      on_spec_error: # the daemon met a commit that it could not apply
        channels: [data_team]

    defaults:
      notifications:
        on_failure: # a refresh failed or timed out
          channels: [data_team]
        on_alert: # a rule was breached, or recovered
          channels: [data_team]

    monitors:
      orders:
        notifications:
          # Replaces the default for this event only: failures still go to the data team.
          on_alert:
            channels: [oncall]
            email_addresses: [sales-data@example.com]
