import numpy as np
import pytest
from matlab import write_mat

import napari_ultrasound as us


@pytest.fixture
def opened(tmp_path):
    """Writes a workspace or a script's, and reads all of its recordings."""

    def read(source, version="5"):
        variables = source if isinstance(source, dict) else source.variables()
        return us.read_all(write_mat(tmp_path / "workspace.mat", variables, version))

    return read


@pytest.fixture
def only(opened):
    """The same for a workspace that must hold one recording."""

    def read(source, version="5"):
        (recording,) = opened(source, version).values()
        return recording

    return read


@pytest.fixture(scope="session")
def around():
    """The image of channel data in a millimetre around a point (z, x), on a fine grid."""

    def image(data, point=(14.0, 2.5)):
        z, x = point
        region = {"top_mm": z - 1, "bottom_mm": z + 1, "left_mm": x - 1, "right_mm": x + 1}
        return us.compound(data, us.Compounding(step_z_mm=0.02, step_x_mm=0.04, **region))

    return image


@pytest.fixture(scope="session")
def assert_focused(around):
    """Checks that the first frame shows the point where it is, and that every transmit adds to it in phase."""

    def check(data, point=(14.0, 2.5), within_mm=0.045):
        data = data.isel(time=0, pulse=0, missing_dims="ignore")
        envelope = abs(around(data, point))
        at = envelope.argmax(...)
        assert (float(envelope["z"][at["z"]]), float(envelope["x"][at["x"]])) == pytest.approx(point, abs=within_mm)
        if 1 < data.sizes["angle"] <= 6:
            parts = np.array([around(data.isel(angle=[n]), point).isel(at) for n in range(data.sizes["angle"])])
            assert abs(parts.sum()) > 0.95 * abs(parts).sum()

    return check
