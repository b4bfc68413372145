# A classifier's log: accuracy, precision, recall and more, for each day and model version.

monitors:
  fraud_scores:
    table_name: shop.ml.fraud_scores
    baseline_table_name: shop.ml.fraud_validation # drift is also measured against this table
    owner: risk
    inference_log:
      problem_type: classification
      timestamp_col: scored_at
      granularities: [1 day]
      model_id_col: model_version
      prediction_col: verdict
      label_col: outcome # may be null at first: a later MERGE corrects the windows
      prediction_proba_col: probabilities # for log loss and ROC AUC
    slicing_exprs:
      - account_days < 90 # a true-or-false slice also gets the fairness metrics

    rule_sets: [basics]
    rules:
      - name: catches_fraud
        metric: recall.macro
        scope: window
        thresholds:
          orange: "< 0.85"
          red: "< 0.75"
