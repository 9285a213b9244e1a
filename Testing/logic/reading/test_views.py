from dataclasses import replace

import numpy as np
import pytest
from support.neck_phantom import STENOSIS, TISSUES, along, neck, true_reading

from VesselSegLogic import Volume
from VesselSegLogic.core.arteries import BONE, CALCIUM, VEIN
from VesselSegLogic.cta.reading.angiogram import BIFURCATIONS, LEFT, RIGHT, WHOLE, WILLIS, angiogram_of
from VesselSegLogic.cta.reading.reformat import cross_section, straightened
from VesselSegLogic.cta.sampler import Sampler
from VesselSegLogic.io.export.projection import Projector, turned_view
from VesselSegLogic.report.cta_drawings import RouteFigure, SectionFigure, arrows_at
from VesselSegLogic.report.drawing import LETTER_PIXELS, Text

OFFSETS_MM = np.arange(-6, 6.01, 0.1)


@pytest.fixture(scope="module")
def angiogram():
    return angiogram_of(*neck())


def shown_hu(angiogram, ras, name=WHOLE, **switches):
    viewpoint = angiogram.viewpoints[name]
    canvas = viewpoint.canvas((300, 300))
    x, y = np.rint(viewpoint.axes @ (ras - canvas.origin_ras) / canvas.pixel_mm).astype(int)
    return angiogram.part(viewpoint, **switches).project(canvas)[y, x]


def test_the_straightened_artery_and_its_sections_have_the_lumens_width():
    scan, route = Sampler(neck()[0]), true_reading().lumen.route("RICA")
    at = [route.nearest(STENOSIS), route.nearest((15, 0, 70))]
    widths_mm = 0.1 * (straightened(scan, route, route.distance_mm[at], OFFSETS_MM, 0) > 220).sum(axis=0)
    np.testing.assert_allclose(widths_mm, (1.5, 5), atol=0.3)
    assert 0.01 * (cross_section(scan, route, at[1], OFFSETS_MM) > 220).sum() == pytest.approx(19.6, rel=0.08)


def test_a_section_of_the_neck_lies_like_an_axial_slice():
    route = true_reading().lumen.route("RICA")
    figure = SectionFigure(route, route.nearest(STENOSIS), 30, 100)
    drawing = figure.drawing(Sampler(neck()[0]), (0, 255))
    assert [text.text for text in drawing.texts] == ["R", "A"]
    np.testing.assert_allclose(
        route.to_ras(figure.section, figure.mm_of(np.array([50 / 3, 250 / 3]))), (25, -10, 35)
    )
    assert drawing.grey[66, 13] > 200 > drawing.grey[66, 66]


def test_the_names_along_a_route_never_collide():
    route = true_reading().lumen.route("LICA")
    vessels = ("LCCA",) * 60 + ("LICA",) * 92
    segments = ("",) * 56 + ("bifurcation",) * 4 + ("bulb",) * 20 + ("cervical",) * 60 + ("petrous",) * 12
    figure = RouteFigure(replace(route, vessels=vessels, segments=segments), 0, 76, (400, 120))
    texts = [text for text in figure.drawing(Sampler(neck()[0]), (0, 1), 0).texts if text.y > 110]
    ends = [text.x + side * len(text.text) * LETTER_PIXELS / 2 for text in texts for side in (-1, 1)]
    assert [text.text for text in texts] == ["LCCA", "LICA", "cervical"]
    assert ends == sorted(ends)


def test_veins_calcium_and_each_side_are_switches_and_bone_never_shows(angiogram):
    vein, bone, calcium = (along(TISSUES[kind], 0.5) for kind in (VEIN, BONE, CALCIUM))
    assert shown_hu(angiogram, vein - (1, 0, 0)) == 0
    assert shown_hu(angiogram, vein - (1, 0, 0), veins=True) > 230
    assert shown_hu(angiogram, calcium) < 450 < shown_hu(angiogram, calcium, calcium=True)
    assert shown_hu(angiogram, bone, veins=True, calcium=True) == 0
    for side, other in ((RIGHT, LEFT), (LEFT, RIGHT)):
        assert shown_hu(angiogram, (15 * side, 0, 70), side=other) == 0
        assert shown_hu(angiogram, (15 * side, 0, 70), side=side) > 380
    assert shown_hu(angiogram, (-23, 0, 54.5), side=RIGHT) == 0


def test_the_whole_view_widens_for_a_vein_beside_the_arteries(angiogram):
    def right_edge_mm(**switches):
        part = angiogram.part(angiogram.viewpoints[WHOLE], **switches)
        return part.viewpoints[WHOLE].canvas((400, 100)).origin_ras[0]

    assert (right_edge_mm(), right_edge_mm(veins=True)) == pytest.approx((18 + 6, 28 + 6), abs=1)


def test_a_bifurcations_slab_opens_the_fork_and_leaves_out_the_other_side(angiogram):
    assert list(angiogram.viewpoints) == [WHOLE, BIFURCATIONS[RIGHT]]
    slab = angiogram.viewpoints[BIFURCATIONS[RIGHT]]
    np.testing.assert_allclose(slab.axes[0], (0, 1, 0), atol=0.05)
    assert shown_hu(angiogram, (15, 12, 42), BIFURCATIONS[RIGHT]) > 350
    assert not angiogram.part(slab).shows((-15, 0, 20))


def test_the_slab_of_the_circle_of_willis_lies_at_the_basilar_tip():
    scan, arteries, _ = neck()
    angiogram = angiogram_of(scan, replace(arteries, names={2: "BA"}))
    part = angiogram.part(angiogram.viewpoints[WILLIS])
    assert part.shows((-15, 0, 75))
    assert not part.shows((-15, 0, 50))


def test_a_turned_projection_equals_the_dense_one_and_a_click_finds_its_artery():
    scan, arteries, _ = neck()
    angiogram = angiogram_of(scan, arteries)
    canvas = replace(angiogram.viewpoints[WHOLE], axes=np.array(turned_view(33))).canvas((200, 160))
    dense = Projector(Volume(scan.array * (arteries.array > 0), scan.ijk_to_ras), 0).project(canvas)
    assert np.abs(angiogram.project(canvas) - dense).max() <= 1
    x, y = np.array([canvas.right, canvas.down]) @ ((-15, 0, 20) - canvas.origin_ras) / canvas.pixel_mm
    np.testing.assert_allclose(angiogram.point_at(canvas, x, y), (-15, 0, 20), atol=2)
    assert angiogram.point_at(canvas, 0, 0) is None


def test_of_two_lesions_together_only_the_worse_has_its_figure_in_the_projection(angiogram):
    worse = true_reading().lumen.lesions[0]
    beside, apart = (
        replace(worse, ras=np.add(worse.ras, (0, 0, mm)), stenosis=replace(worse.stenosis, percent=mm + 30))
        for mm in (1, 20)
    )
    parts = arrows_at(angiogram.viewpoints[WHOLE].canvas((300, 300)), [worse, beside, apart])
    assert [one.text for one in parts if isinstance(one, Text)] == ["70%", "50%"]
