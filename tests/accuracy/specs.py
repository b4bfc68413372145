"""Parts of monitors' specs."""


def series(column="at", granularities=("1 day",), **more):
    return {"timestamp_col": column, "granularities": granularities, "lookback": "all", **more}


def metric(name, definition, kind="aggregate", columns=(":table",), output="double"):
    return {
        "name": name,
        "type": f"CUSTOM_METRIC_TYPE_{kind.upper()}",
        "input_columns": columns,
        "definition": definition,
        "output_data_type": output,
    }
