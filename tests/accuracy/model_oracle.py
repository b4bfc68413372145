"""What scikit-learn makes of a model's predictions in one cell."""

from collections import Counter

import numpy as np
from sklearn import metrics

from tests.accuracy.oracle import EXACT_LIMIT, Close

CLASSIFICATION = ("accuracy_score", "confusion_matrix", "precision", "recall", "f1_score")
FAIRNESS = ("predictive_parity", "predictive_equality", "equal_opportunity", "statistical_parity")
REGRESSION = (
    *("mean_squared_error", "root_mean_squared_error", "mean_average_error"),
    *("mean_absolute_percentage_error", "r2_score"),
)


def _both_known(*columns):
    """The columns, without the rows in which any of them is missing."""
    rows = [row for row in zip(*columns, strict=True) if None not in row]
    return [list(column) for column in zip(*rows, strict=True)] or [[] for _ in columns]


def _percent_labelled(labels):
    return {"percent_labelled": Close(100 - 100 * labels.count(None) / len(labels))}


def classification(labels, predictions):
    """Classes are given as the text that they should be reported as."""
    expected = dict.fromkeys(CLASSIFICATION) | _percent_labelled(labels)
    actual, predicted = _both_known(labels, predictions)
    if not actual:
        return expected
    classes = sorted({*actual, *predicted})
    *scores, support = metrics.precision_recall_fscore_support(
        actual, predicted, labels=classes, zero_division=0
    )
    for name, each in zip(("precision", "recall", "f1_score"), scores, strict=True):
        expected[name] = {
            "one_vs_all": dict(zip(classes, map(Close, each), strict=True)),
            "macro": Close(each.mean()),
            "weighted": Close(np.average(each, weights=support)),
        }
    pairs = sorted(Counter(zip(actual, predicted, strict=True)).items())
    return expected | {
        "accuracy_score": Close(metrics.accuracy_score(actual, predicted)),
        "confusion_matrix": [{"prediction": p, "label": y, "count": n} for (y, p), n in pairs],
    }


def ranking(labels, probabilities):
    """`probabilities` has a dictionary for each row. A class that it lacks has none."""
    actual, given = _both_known(labels, probabilities)
    if not actual:
        return {"log_loss": None, "roc_auc_score": None}
    classes = sorted({*actual, *(name for each in given for name in each)})
    table = np.array([[each.get(name, 0) for name in classes] for each in given])
    expected = {"log_loss": Close(metrics.log_loss(actual, table, labels=classes))}
    if len(set(actual)) < 2:
        return expected | {"roc_auc_score": None}
    margin = 0.002 if max(Counter(actual).values()) > EXACT_LIMIT else 1e-12
    areas = {
        average: Close(_area(actual, table, classes, average), absolute=margin)
        for average in ("weighted", "macro")
    }
    return expected | {"roc_auc_score": {"one_vs_one": areas}}


def _area(actual, table, classes, average):
    present = sorted(set(actual))
    own = table[:, [classes.index(name) for name in present]]
    if len(present) == 2:
        sides = [np.array(actual) == name for name in present]
        return np.mean(list(map(metrics.roc_auc_score, sides, own.T)))
    # scikit-learn averages over the classes that occur, but wants rows that add up to 1.
    padded = np.column_stack([own, 1 - own.sum(axis=1)])
    return metrics.roc_auc_score(
        actual, padded, multi_class="ovo", average=average, labels=[*present, "~rest"]
    )


def fairness(protected, others):
    """Each group is its labels and its predictions."""
    expected = dict.fromkeys(FAIRNESS)
    known = [_both_known(*group) for group in (protected, others)]
    classes = sorted({name for group in known for column in group for name in column})
    if all(actual for actual, _ in known):
        gaps = np.subtract(*(_rates(*group, classes) for group in known))
        for name, gap in zip(FAIRNESS, gaps, strict=False):
            expected[name] = {"one_vs_all": dict(zip(classes, map(Close, gap), strict=True))}
    a, b = (_both_known(predictions)[0] for _, predictions in (protected, others))
    if a and b:
        shares = {c: Close(a.count(c) / len(a) - b.count(c) / len(b)) for c in {*a, *b, *classes}}
        expected["statistical_parity"] = {"one_vs_all": shares}
    return expected


def _rates(actual, predicted, classes):
    """Precision, false-positive rate and recall of each class."""
    matrices = metrics.multilabel_confusion_matrix(actual, predicted, labels=classes)
    tn, fp, fn, tp = matrices.reshape(-1, 4).T
    return [part / np.maximum(part + rest, 1) for part, rest in ((tp, fp), (fp, tn), (tp, fn))]


def regression(labels, predictions):
    expected = dict.fromkeys(REGRESSION) | _percent_labelled(labels)
    actual, predicted = np.array(_both_known(labels, predictions), float)
    if not len(actual):
        return expected
    expected |= {
        "mean_squared_error": Close(metrics.mean_squared_error(actual, predicted)),
        "root_mean_squared_error": Close(metrics.root_mean_squared_error(actual, predicted)),
        "mean_average_error": Close(metrics.mean_absolute_error(actual, predicted)),
    }
    if (nonzero := actual != 0).any():
        share = metrics.mean_absolute_percentage_error(actual[nonzero], predicted[nonzero])
        expected["mean_absolute_percentage_error"] = Close(share, absolute=0)
    if len(actual) > 1:
        expected["r2_score"] = Close(metrics.r2_score(actual, predicted))
    return expected
