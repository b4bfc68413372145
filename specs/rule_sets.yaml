# Rules that several monitors share. A monitor takes them with `rule_sets: [basics]`.

rule_sets:
  basics:
    - name: has_rows
      metric: row_count
      expect: "> 0"

    - name: still_written_to
      metric: freshness # with no column: the time since the last commit that changed data
      expect: "< 1 day"
      strength: weak # alerts, but never blocks `reconciler check`
