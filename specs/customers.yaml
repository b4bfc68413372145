# A snapshot: each refresh profiles the whole table, and measures drift from the refresh before.

monitors:
  customers:
    table_name: shop.crm.customers
    owner: crm
    snapshot: {}
    columns:
      exclude: [email] # metric tables hold real values, such as the most frequent ones
    slicing_exprs: [plan]

    # Quartz: second, minute, hour, day of month, month, day of week.
    # Without a schedule, the daemon refreshes a monitor whenever its table changes.
    schedule:
      quartz_cron_expression: "0 30 6 * * ?"
      timezone_id: Europe/Berlin

    rule_sets: [basics]
    rules:
      - name: one_row_per_customer
        metric: duplicate_count # counts of bad rows must be 0 unless `expect` says otherwise
        columns: [customer_id]

      - name: known_plan
        metric: invalid_count
        column: plan
        valid:
          values: [free, plus, business]
