# A time series: a profile of each day and week, with a rule of each scope.

monitors:
  orders:
    table_name: shop.sales.orders
    owner: sales-data
    time_series:
      timestamp_col: ordered_at
      granularities: [1 day, 1 week]
      lookback: 60 days # where the first refresh starts; or `all`
    slicing_exprs:
      - region # a slice for each value
      - amount > 100 # a slice for true and one for false

    rule_sets: [basics]
    rules:
      # The whole table.
      - name: ships_after_order
        metric: failed_rows
        must: shipped_at >= ordered_at
        where: status = 'shipped'

      - name: known_customer
        metric: missing_references
        column: customer_id
        references:
          table_name: shop.crm.customers

      # One partition: yesterday's, against the same weekday a week before.
      - name: steady_volume
        metric: row_count
        partition: dt=$[yyyymmdd-1]
        change: {against: 7 days, orange: 20%, red: 50%}

      # The rows of each new commit. A red one blocks `reconciler check` until `reconciler ack`.
      - name: sane_amount
        metric: invalid_count
        column: amount
        valid: {min: 0, max: 10000}
        scope: new_rows
        quarantine: true # copies the bad rows to the Delta table orders_quarantine

      # Each finished window, on any profile or drift metric.
      - name: usual_daily_volume
        metric: row_count
        scope: window
        granularity: 1 day
        anomaly: {strategy: seasonal} # knows that weekends are quiet

      - name: amount_drift
        metric: population_stability_index
        column: amount
        scope: window
        granularity: 1 day
        thresholds:
          orange: "> 0.1"
          red: "> 0.25"
