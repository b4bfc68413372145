# Rules alone, with no profile: the smallest useful monitor.

monitors:
  products:
    table_name: shop.sales.products
    owner: sales-data
    rule_sets: [basics]
    rules:
      - {metric: null_count, column: sku} # named null_count_sku
      - {metric: duplicate_count, columns: [sku]}
      - {metric: min, column: price, expect: "> 0"}
