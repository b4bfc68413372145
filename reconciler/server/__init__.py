"""The HTTP API and the dashboard's routes, as thin layers over `Reconciler`."""
