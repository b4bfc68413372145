"""Ten days of orders with faults at known places, and ways to read a page."""

import html
import json
import re
from datetime import UTC, datetime, timedelta

import numpy as np

DAYS = 10
TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
#: It ends the day before yesterday, so every window has finished at any time of day.
FIRST_DAY = TODAY - timedelta(days=DAYS + 1)
#: The day with no rows, and the day from which amounts in the EU are a hundred times too high.
GAP, BROKEN = 3, 8

ORDERS = {
    "owner": "sales",
    "time_series": {"timestamp_col": "at", "granularities": ["1 hour", "1 day"]},
    "slicing_exprs": ["region"],
    "rules": [
        {"metric": "null_count", "column": "amount"},
        {
            "name": "usual_amount",
            "metric": "avg",
            "column": "amount",
            "scope": "window",
            "granularity": "1 day",
            "thresholds": {"orange": "> 80", "red": "> 200"},
        },
    ],
}
SCORES = {
    "owner": "risk",
    "slicing_exprs": ["region = 'EU'"],
    "inference_log": {
        "problem_type": "classification",
        "timestamp_col": "at",
        "granularities": ["1 day"],
        "model_id_col": "model",
        "prediction_col": "predicted",
        "label_col": "actual",
    },
}


def day(number):
    return FIRST_DAY + timedelta(days=number)


def orders():
    random = np.random.default_rng(1)
    days = np.repeat(np.arange(DAYS), [0 if n == GAP else 200 + 10 * n for n in range(DAYS)])
    size = len(days)
    region = random.choice(["EU", "US"], size)
    factor = np.where((region == "EU") & (days >= BROKEN), 100, 1)
    return {
        "at": [day(int(n)) + timedelta(hours=int(random.choice([9, 15]))) for n in days],
        "day": days,
        "region": region,
        "amount": random.normal(50, 5, size) * factor,
        "model": random.choice(["v1", "v2"], size),
        "predicted": random.choice(["no", "yes"], size),
        "actual": random.choice(["no", "yes"], size, p=[0.7, 0.3]),
    }


def figures(page):
    """Each chart's figure, by the id of its element."""
    found = re.findall(r'id="(\w+)-chart".*?application/json">(.*?)</script>', page, re.DOTALL)
    return {name: json.loads(figure) for name, figure in found}


def trace(figure, name):
    (found,) = (each for each in figure["data"] if each["name"] == name)
    return found


def text(page, section=None):
    """What a reader sees, on the whole page or in the section with an id."""
    if section:
        page = re.search(rf'id="{section}"[^>]*>(.*?)</section>', page, re.DOTALL)[1]
    page = re.sub(r"<(script|style).*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def link(page, label):
    return html.unescape(re.search(rf'href="([^"#]*)[^"]*"[^>]*>{label}</a>', page)[1])
