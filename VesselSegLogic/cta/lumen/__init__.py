"""Centrelines, cross-sections and stenosis. `measure.measure_lumen` is the way in."""
