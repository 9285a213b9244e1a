import pytest

from VesselSegLogic.io.file_names import read_sidecar


@pytest.mark.parametrize(
    ("image", "sidecar"), [("A.NII.GZ", "A.json"), ("A.NII", "A.JSON"), ("v1.2.nii.gz", "v1.2.json")]
)
def test_a_sidecar_is_found_in_either_case_and_read_with_a_byte_order_mark(tmp_path, image, sidecar):
    (tmp_path / sidecar).write_text('{"VelocityEncoding": 80}', encoding="utf-8-sig")
    assert read_sidecar(tmp_path / image) == {"VelocityEncoding": 80}
