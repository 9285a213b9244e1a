"""The partial-volume correction on real scans, coarsened until each vessel is 5 to 3 pixels wide."""

from dataclasses import replace

import numpy as np
import pandas as pd
from support.coarsened import coarsened, real_scans, without_offset
from support.data import REAL_DATA

from VesselSegLogic import measure_flow

WIDTHS_PX = (5, 4.5, 4, 3.5, 3)


def vessels(scan, rois):
    return {
        vessel.name: vessel for vessel in measure_flow(scan, rois, sign=1, remove_background=False).vessels
    }


def changes(scan, rois):
    """For each vessel and width, the change from the fine scan in percent.

    A unit magnitude changes the corrected flow, so the fine scan has one only where the coarse scan keeps it.
    """
    references = {"kept": vessels(coarsened(scan, 1), rois), "dropped": vessels(scan, rois)}
    for name, scanned in references["dropped"].items():
        across_px = 2 * np.sqrt(scanned.area_mm2 / scan.pixel_area_mm2 / np.pi)
        for width in WIDTHS_PX:
            coarse = coarsened(scan, across_px / width)
            for magnitude, each in (("kept", coarse), ("dropped", replace(coarse, magnitude=None))):
                vessel, fine = vessels(each, rois)[name], references[magnitude][name]
                for column, method in (("flow_ml_min", vessel.method), ("flow_plain_ml_min", "plain")):
                    change = 100 * ((getattr(vessel, column) or np.nan) / getattr(fine, column) - 1)
                    yield {
                        "magnitude": magnitude,
                        "method": method,
                        "vessel": name,
                        "px": width,
                        "change": change,
                    }


if __name__ == "__main__":
    for title, (scan, rois) in real_scans(REAL_DATA).items():
        table = measure_flow(scan, rois).to_dataframe()
        print(f"\n{title}, as scanned")
        print(
            table[["vessel", "flow_ml_min", "flow_plain_ml_min", "uncertainty_ml_min", "method"]]
            .round(1)
            .to_string()
        )
        rows = pd.DataFrame(changes(without_offset(scan), rois))
        print(rows.pivot_table("change", ["magnitude", "method", "vessel"], "px").round(1))
        sizes = rows.change.abs().groupby([rows.magnitude, rows.method])
        print(sizes.agg(given="count", within_5=lambda size: (size <= 5).sum(), mean="mean").round(1))
