import pickle

import numpy as np
import pytest
import torch

import napari_ultrasound as us
from napari_ultrasound.networks import device, store
from napari_ultrasound.networks.runet import RUNet
from napari_ultrasound.networks.srusnet import SRUSnet
from napari_ultrasound.networks.srusnet_paper import PaperSRUSnet
from napari_ultrasound.networks.tiles import run_tiled
from napari_ultrasound.networks.weights_files import SHIPPED, shipped

CPU = torch.device("cpu")


def test_the_paper_preset_has_the_paper_s_size():
    assert sum(parameter.numel() for parameter in PaperSRUSnet().parameters()) == pytest.approx(3.2e6, rel=0.02)


def test_shipped_weights_load_and_are_small():
    paths = sorted(SHIPPED.glob("*.safetensors"))
    assert [path.stem for path in paths] == ["gate", "gingiva", "runet-16", "runet-64", "srusnet-paper", "srusnet"]
    assert all(path.stat().st_size < 10e6 and store.read_weights(path).config is not None for path in paths)


@pytest.mark.parametrize("kind", ["runet", "srusnet"])
def test_tiles_leave_no_seams(monkeypatch, kind):
    monkeypatch.setattr(device, "fast_type", lambda _: torch.float32)
    torch.manual_seed(0)
    network = store.frozen(RUNet(16, 2) if kind == "runet" else SRUSnet(16), CPU)
    images = torch.rand(1, 1, 171, 203) if kind == "runet" else torch.rand(1, network.stride + 8, 2, 131, 150)
    facts = [torch.ones(1, 2)] * (kind == "srusnet")
    tiles = []
    tiled = run_tiled(network, images, 40, *facts, progress=tiles.append)
    assert len(tiles) >= 4 and tiled.std(dim=(-2, -1)).max() > 1e-3
    torch.testing.assert_close(tiled, run_tiled(network, images, 512, *facts))


def test_saved_weights_give_the_same_output(tmp_path):
    network, image = RUNet(16, 3).eval(), torch.rand(1, 1, 32, 32)
    store.write_weights(network, tmp_path / "a.safetensors", {})
    again = store.for_inference(tmp_path / "a.safetensors", CPU)
    torch.testing.assert_close(again(image), network(image), atol=1e-3, rtol=0)
    assert not torch.allclose(RUNet(16, 3).eval()(image), network(image), atol=1e-3, rtol=0)


def test_other_files_are_not_taken_for_weights(tmp_path):
    (tmp_path / "a.pt").write_bytes(pickle.dumps({}))
    image = us.make_stack(np.zeros((32, 32), np.uint8), ["z", "x"])
    for weights, message in ((tmp_path / "a.pt", r"a\.pt"), (shipped("srusnet"), "does not hold")):
        with pytest.raises(us.InputError, match=message):
            us.restore(image, us.Restoration(weights=weights))


@pytest.mark.skipif(device.choose_device() == CPU, reason="needs a GPU")
def test_the_gpu_agrees_with_the_cpu(recording):
    bubbles = us.declutter(recording)
    on_cpu, on_gpu = (us.localize(bubbles, us.Localization(device=name)) for name in ("cpu", "auto"))
    assert us.evaluate(on_gpu, us.Evaluation(reach=0.02), truth=on_cpu)["jaccard"] > 0.97
