"""The Slicer side of VesselSeg: the panels, the console calls and the link to the worker."""
