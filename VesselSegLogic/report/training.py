"""The page with a training run's learning curve."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from .charts import Chart, Line
from .page import write_page

_COLOR = "#1f66b0"


def write_learning_curve(
    path: Path,
    curve: Sequence[Mapping[str, float]],
    *,
    starting_dice: float | None,
    held_out: Sequence[str],
    settings: Mapping[str, object],
) -> None:
    """Plot each epoch's loss and validation Dice. `held_out` names the user's validation cases."""
    steps = [epoch["step"] for epoch in curve]
    loss = [Line("", _COLOR, steps, [epoch["loss"] for epoch in curve])]
    dice = [Line("this run", _COLOR, steps, [epoch["validation_dice"] for epoch in curve])]
    if starting_dice is not None:
        dice.append(Line("starting model", "#888", (0, steps[-1]), [starting_dice] * 2, dashed=True))
    charts = [Chart("Training loss", "step", "loss", loss), Chart("", "step", "validation Dice", dice)]
    write_page(path, "training.html", charts=charts, held_out=held_out, settings=settings)
