"""How well two segmentations or measurements agree."""
