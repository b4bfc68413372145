# A regression model's log, with custom metrics of all three types, in Spark SQL.

monitors:
  delivery_estimates:
    table_name: shop.ml.delivery_estimates
    owner: logistics
    inference_log:
      problem_type: regression
      timestamp_col: estimated_at
      granularities: [1 day]
      model_id_col: model_version
      prediction_col: estimated_hours
      label_col: actual_hours
    slicing_exprs: [carrier]

    custom_metrics:
      # An aggregate reads rows. This one is computed for each of its input columns.
      - name: negative_share
        type: aggregate
        input_columns: [weight_kg, distance_km]
        definition: avg(CASE WHEN `{{input_column}}` < 0 THEN 1.0 ELSE 0.0 END)
        output_data_type: double

      # With ":table" it may use any columns, and is stored on the row for the whole table.
      - name: late_parcels
        type: aggregate
        input_columns: [":table"]
        definition: count_if({{label_col}} > {{prediction_col}} + 6)
        output_data_type: bigint

      - name: parcels
        type: aggregate
        input_columns: [":table"]
        definition: count(DISTINCT parcel_id)
        output_data_type: bigint

      # A derived metric reads other metrics.
      - name: late_rate
        type: derived
        input_columns: [":table"]
        definition: late_parcels / nullif(parcels, 0)
        output_data_type: double

      # A drift metric compares a window with the one before, or with the baseline.
      - name: late_rate_change
        type: drift
        input_columns: [":table"]
        definition: "{{current_df}}.late_rate - {{base_df}}.late_rate"
        output_data_type: double

    rule_sets: [basics]
    rules:
      - name: on_time
        metric: late_rate # a window rule can judge a custom metric too
        scope: window
        slice: carrier # a verdict for each carrier
        expect: "< 0.2"
