"""Running a monitor's rules: one module for each scope, and the use cases built on them."""
