# Where the tables are. `reconciler demo` builds this lake and applies this directory to it.

variables:
  # Relative to this directory. Override it with --var lake=... or RECONCILER_VAR_lake.
  lake: ../lake

catalogs:
  shop: # shop.sales.orders is <location>/sales/orders
    location: ${var.lake}

defaults:
  # Metric tables are Delta tables in the lake, such as shop.monitoring.orders_profile_metrics.
  output_schema_name: shop.monitoring

targets:
  # `--target production` puts the same monitors on an object store. See also alerts.yaml.
  production:
    variables:
      lake: s3://example-lake/shop
    catalogs:
      shop:
        storage_options:
          AWS_REGION: eu-west-1
          # Secrets stay references. They are read from the environment at the moment of use.
          AWS_ACCESS_KEY_ID: ${env:LAKE_KEY_ID}
          AWS_SECRET_ACCESS_KEY: ${env:LAKE_SECRET}
    monitors:
      customers:
        prevent_destroy: true
