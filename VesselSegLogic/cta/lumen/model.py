"""What a plain cross-section looks like in a CT: a lumen and tissue, blurred.

The edge of a wide lumen lies at half its enhancement, and the slope of that edge shows the blur.

Each function takes a row of parameters for each of several sections. By Green's theorem, a blurred shape is
a sum along its outline, and so is its derivative by anything that moves the outline.
"""

import numpy as np

from .curves import directions

_SHADING_RADIUS_MM = 1.5

CENTRE = slice(0, 2)
RADIUS = 2
STRETCH = slice(3, 5)  # These make the circle an ellipse,
RIPPLE = slice(5, 9)  # and these flatten its sides.
OUTLINE = slice(0, 9)
LUMEN_HU = 9
TISSUE_HU = 10
SHADING = slice(11, 17)  # How the tissue's value changes around the lumen.
BLUR = slice(17, 19)  # The Gaussian's standard deviations in mm, along u and v.
COUNT = 19


def _harmonics(angles: np.ndarray, orders: tuple[int, ...]) -> np.ndarray:
    return np.array([wave(order * angles) for order in orders for wave in (np.cos, np.sin)], np.float32)


def outline(parameters: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The lumen's edge, ``(sections, 2, count)``, and its derivatives by the OUTLINE parameters on axis 1."""
    circle = directions(count).astype(np.float32)
    ripples = _harmonics(np.arctan2(circle[1], circle[0]), (3, 4))
    stretches = np.array([[circle[0], -circle[1]], circle[::-1]])
    radius = parameters[:, RADIUS, None, None]
    ellipse = circle + np.tensordot(parameters[:, STRETCH], stretches, 1)
    scale = 1 + (parameters[:, RIPPLE] @ ripples)[:, None]
    derivatives = np.empty((len(parameters), OUTLINE.stop, 2, count), np.float32)
    derivatives[:, CENTRE] = np.eye(2)[..., None]
    derivatives[:, RADIUS] = ellipse * scale
    derivatives[:, STRETCH] = (radius * scale)[:, None] * stretches
    derivatives[:, RIPPLE] = (radius * ellipse)[:, None] * ripples[:, None]
    return parameters[:, CENTRE, None] + radius * ellipse * scale, derivatives


def _steps(edge: np.ndarray) -> np.ndarray:
    """The piece of a closed outline that each of its points stands for; exact for an ellipse."""
    angle = 2 * np.pi / edge.shape[-1]
    return (np.roll(edge, -1, axis=-1) - np.roll(edge, 1, axis=-1)) * float(angle / (2 * np.sin(angle)))


class _BlurredShape:
    """The inside of an outline, blurred and sampled on a square grid."""

    def __init__(self, edge: np.ndarray, blur_mm: np.ndarray, grid_mm: np.ndarray) -> None:
        self._blur, self._steps = blur_mm, _steps(edge)
        # The limit keeps products of the tails from becoming denormal numbers, which are slow.
        self._z = z = np.clip((edge[..., None] - grid_mm) / blur_mm[..., None, None], -5, 5)
        self._bell = np.exp(-0.5 * z * z) / (float(np.sqrt(2 * np.pi)) * blur_mm[..., None, None])
        x = z[:, 0]
        self._rise = 0.5 + 0.5 * np.tanh(x * (0.7978846 + 0.0356774 * x * x))  # The normal distribution.
        self.image = self._along_outline(self._rise, self._bell[:, 1])

    def _along_outline(self, of_x: np.ndarray, of_y: np.ndarray) -> np.ndarray:
        return ((of_x * self._steps[:, 1, :, None]).swapaxes(1, 2) @ of_y).reshape(len(of_x), -1)

    def by_blur(self) -> np.ndarray:
        """The image's derivatives by the two widths of the blur."""
        by_u = self._along_outline(-self._z[:, 0] * self._bell[:, 0], self._bell[:, 1])
        by_v = self._along_outline(self._rise, (self._z[:, 1] ** 2 - 1) * self._bell[:, 1])
        return np.stack([by_u, by_v / self._blur[:, 1, None]], axis=1)

    def by_moves(self, moves: np.ndarray, contrast_hu: np.ndarray) -> np.ndarray:
        """The derivatives by moves, ``(sections, parameters, 2, points)``, of an edge with that contrast."""
        swept = moves[..., 0, :] * self._steps[:, None, 1] - moves[..., 1, :] * self._steps[:, None, 0]
        spots = np.einsum("snx,sny->snxy", self._bell[:, 0], self._bell[:, 1])
        return (swept * contrast_hu[:, None]) @ spots.reshape(*spots.shape[:2], -1)


class Picture:
    """Draws sections on a square grid whose pixels are flattened with u as the slower axis."""

    def __init__(self, grid_mm: np.ndarray, outline_count: int) -> None:
        self._grid, self._count = grid_mm.astype(np.float32), outline_count
        x, y = (axis.ravel() for axis in np.meshgrid(self._grid, self._grid, indexing="ij"))
        self.pixels_mm = np.array([x, y])
        self._shading = self._tissue_basis(x, y)

    @staticmethod
    def _tissue_basis(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        squared = x * x + y * y
        waves = _harmonics(np.arctan2(y, x), (1, 2, 3)) * squared / (squared + _SHADING_RADIUS_MM**2)
        return np.concatenate([np.ones_like(waves[:1]), waves])

    def draw(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The images in HU, ``(sections, pixels)``, and their derivatives with the parameters on axis 1."""
        tissue_part = slice(TISSUE_HU, SHADING.stop)
        tissue_hu, lumen_hu = parameters[:, tissue_part] @ self._shading, parameters[:, LUMEN_HU, None]
        edge, moves = outline(parameters, self._count)
        beside_hu = np.einsum(
            "sp,psn->sn", parameters[:, tissue_part], self._tissue_basis(*edge.swapaxes(0, 1))
        )
        lumen = _BlurredShape(edge, parameters[:, BLUR], self._grid)
        image = tissue_hu + (lumen_hu - tissue_hu) * lumen.image
        derivatives = np.empty((*parameters.shape, image.shape[1]), np.float32)
        derivatives[:, OUTLINE] = lumen.by_moves(moves, lumen_hu - beside_hu)
        derivatives[:, LUMEN_HU] = lumen.image
        derivatives[:, BLUR] = lumen.by_blur() * (lumen_hu - tissue_hu)[:, None]
        derivatives[:, tissue_part] = self._shading * (1 - lumen.image)[:, None]
        return image, derivatives
