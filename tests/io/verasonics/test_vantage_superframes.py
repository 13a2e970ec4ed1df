"""A large v7.3 buffer is read once, a few rows at a time."""

import numpy as np
import pytest
from matlab import write_mat
from workspaces import Script, linear

import napari_ultrasound as us
from napari_ultrasound.beamforming import beamformer
from napari_ultrasound.io.channels.verasonics import samples
from napari_ultrasound.io.containers import lazy, mat

FRAME_BYTES = 2 * 3 * 128 * 16 * 2


@pytest.fixture(scope="module")
def superframes(tmp_path_factory):
    """Two superframes of 32 frames, each with 2 pulses at 3 angles, in a ring that has wrapped."""
    script = Script(linear(16))
    transmits = [script.transmit(angle, apod=sign) for angle in (-7, 1, 5) for sign in (1, -1)]
    for frame in (1, 2):
        for tx in transmits * 32:
            script.acquire(tx, None, frame, depth=16)
    variables = script.variables(last=1)
    buffer = variables["RcvData"][0]
    buffer[:] = np.random.default_rng(0).integers(-999, 999, buffer.shape)
    path = write_mat(tmp_path_factory.mktemp("superframes") / "a.mat", variables, "7.3")
    return path, buffer[:, script.connector - 1]


@pytest.fixture
def reads(monkeypatch):
    """The bytes of each read, with all sizes scaled down to the test's file."""
    sizes = []
    read_part = mat.read_part

    def counted(*arguments):
        values = read_part(*arguments)
        sizes.append(values.nbytes)
        return values

    monkeypatch.setattr(mat, "read_part", counted)
    monkeypatch.setattr(samples, "EAGER_BYTES", FRAME_BYTES)
    monkeypatch.setattr(lazy, "CHUNK_BYTES", 5 * FRAME_BYTES)
    monkeypatch.setattr(beamformer, "BATCH_SAMPLES", 16 * FRAME_BYTES // 4)
    return sizes


def test_opening_reads_almost_nothing_and_compounding_reads_each_byte_once(superframes, reads, cli):
    path, buffer = superframes
    cli("info", path)
    assert sum(reads) <= FRAME_BYTES / 3
    data = us.read(path)
    assert len(data.data.__dask_graph__()) < 60
    reads.clear()
    us.compound(data)
    assert sum(reads) == buffer.nbytes
    assert len(reads) <= 20


def test_any_slice_has_the_buffer_s_samples(superframes, reads):
    path, buffer = superframes
    expected = buffer[..., ::-1].reshape(32, 3, 2, 128, 16, 2).transpose(2, 1, 5, 0, 3, 4).reshape(2, 3, 64, 128, 16)
    data = us.read(path)
    for index in (np.s_[:], np.s_[1, 1:, 27:40:3, 5:, 2:9], np.s_[:, 2, 33]):
        assert np.array_equal(data[index], expected[index])
