"""Aneurysms of 3 mm, painted into a scan on the wall of an artery."""

import numpy as np
from scipy import ndimage

RADIUS_MM = 1.5


def sites_beside_bone(volume, artery, bone, count):
    """Centres in soft tissue that touch the artery, nearest to bone first, and 4 mm apart."""
    to_artery, to_bone, to_air = (
        ndimage.distance_transform_edt(~mask, volume.spacing_mm)
        for mask in (artery, bone, volume.array < -200)
    )
    fits = (np.abs(to_artery - RADIUS_MM) < 0.4) & (to_bone >= RADIUS_MM - 0.3) & (to_air > RADIUS_MM + 0.5)
    places, sites = volume.ras_of(np.argwhere(fits))[np.argsort(to_bone[fits], kind="stable")], []
    while len(places) and len(sites) < count:
        sites.append(places[0])
        places = places[np.linalg.norm(places - places[0], axis=1) > 4]
    return sites


def with_aneurysm(volume, centre, lumen_hu):
    """The scan with the sac, and the voxels that are at least half sac."""
    places = volume.ras_of(np.indices(volume.array.shape).reshape(3, -1).T)
    depth_mm = RADIUS_MM - np.linalg.norm(places - centre, axis=1).reshape(volume.array.shape)
    share = np.clip(0.5 + depth_mm, 0, 1)
    return volume.with_array(volume.array + share * np.maximum(lumen_hu - volume.array, 0)), depth_mm > 0
