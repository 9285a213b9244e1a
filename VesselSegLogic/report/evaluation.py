"""report.html of `vesselseg evaluate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..metrics.agreement import BlandAltman
from ..metrics.curves import Curves
from .page import REPORT_FILE, Column, Table, write_page
from .score_charts import bland_altman_chart, precision_recall_chart, roc_chart

Rows = Sequence[Mapping[str, Any]]
_KEYS = (Column("model", "Model"), Column("group", "Group"))
_OVERVIEW_COLUMNS = (
    *_KEYS,
    Column("patients", "Patients", 0),
    Column("mean dice", "Mean Dice", 3, "of the arteries"),
    Column("interval", "95% interval", 0),
    Column("all dice", "Dice", 3, "as one mask"),
    Column("all average_precision", "AP", 3),
    Column("all auc", "AUC", 3),
    Column("all youden_dice", "Dice", 3, "at Youden"),
    Column("all threshold_averaged_iou", "IoU", 3, "averaged"),
)
_VESSEL_COLUMNS = (
    *_KEYS,
    Column("vessel", "Vessel"),
    Column("dice", "Dice", 3),
    Column("cldice", "clDice", 3),
    Column("surface_dice", "Dice", 3, "surface"),
    Column("hd95_mm", "HD95", 2, "mm"),
    Column("assd_mm", "ASSD", 2, "mm"),
    *(Column(status, status.capitalize(), 0, "cases") for status in ("missed", "invented", "absent")),
)
TEST_COLUMNS = (
    *(Column(key, key.capitalize()) for key in ("between", "first", "second", "test")),
    Column("difference", "Difference", 3, "first - second"),
    Column("interval", "95% interval", 0),
    Column("p", "p", 0),
)
_AGREEMENT_COLUMNS = (
    *_KEYS,
    Column("vessel", "Vessel"),
    Column("patients", "Patients", 0),
    Column("bias_ml_min", "Bias", 1, "mL/min"),
    Column("lower_limit_ml_min", "Lower limit", 1, "mL/min"),
    Column("upper_limit_ml_min", "Upper limit", 1, "mL/min"),
    Column("p", "p", 0, "paired t"),
)


def write_evaluation_report(
    folder: Path,
    *,
    tables: Mapping[str, Rows],
    curves: Mapping[str, Curves],
    total_flows: Mapping[str, BlandAltman],
    settings: Mapping[str, object],
) -> None:
    """Write report.html from the rows of the CSV files, by their stems, and each model's pooled figures."""
    overview: dict[tuple, dict] = {}
    vessels: dict[tuple, dict] = {}
    for row in tables["summary"]:
        own = overview.setdefault((row["model"], row["group"]), {})
        own[f"{row['vessel']} {row['metric']}"] = row["mean"]
        if row["vessel"] == "mean":
            own |= worded(row)
        else:
            vessels.setdefault((row["model"], row["group"], row["vessel"]), dict(row))[row["metric"]] = row[
                "mean"
            ]
    write_page(
        folder / REPORT_FILE,
        "evaluation.html",
        overview=Table(_OVERVIEW_COLUMNS, list(overview.values())),
        vessels=Table(_VESSEL_COLUMNS, list(vessels.values())),
        tests=Table(TEST_COLUMNS, list(map(worded, tables["tests"]))),
        agreement=Table(_AGREEMENT_COLUMNS, list(map(worded, tables["agreement"]))),
        refused=[row for row in tables["case_scores"] if row["refusal"]],
        curves=[precision_recall_chart(curves), roc_chart(curves)],
        scatters=[
            bland_altman_chart(limits, f"Total flow: {model}") for model, limits in total_flows.items()
        ],
        settings=settings,
    )


def worded(row: Mapping[str, Any]) -> dict[str, Any]:
    """The row with its interval and its p-value as text."""
    p_value = row.get("p_value")
    return {
        **row,
        "interval": None if row.get("lower") is None else f"{row['lower']:z.3f} to {row['upper']:z.3f}",
        "p": None if p_value is None else "< 0.001" if p_value < 0.001 else f"{p_value:.3f}",
    }
