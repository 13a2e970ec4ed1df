import shutil

import numpy as np
import pytest
import torch
from skimage.metrics import structural_similarity

import napari_ultrasound as us
from napari_ultrasound.data.stage import silent
from napari_ultrasound.networks.store import read_weights, write_weights
from napari_ultrasound.networks.weights_files import shipped
from napari_ultrasound.training import losses
from napari_ultrasound.training.bubble_examples import random_example
from napari_ultrasound.training.imitation import imitate
from napari_ultrasound.training.user_pairs import restoration_pairs, specimen_of

SMALL = {"from_scratch": True, "width": 16, "depth": 2, "batch": 2}


@pytest.fixture
def pairs(sample_data, tmp_path):
    for channels in ("128", "64"):
        image = us.read(sample_data / f"teeth/{channels}/tooth.tif")
        for tooth in range(3):
            for view in range(2):
                us.save(
                    image[200 + 20 * view : 400, 100 * tooth :][:, :192],
                    tmp_path / channels / f"tooth{tooth}_{view}.tif",
                )
    return tmp_path / "64", tmp_path / "128"


def test_runet_learns_and_resumes_after_a_cancel(pairs, tmp_path):
    output, settings, points = tmp_path / "a.safetensors", us.RUNetTraining(steps=60, **SMALL), []

    def cancel_halfway(fraction):
        if fraction >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        us.train_runet(*pairs, output, settings, cancel_halfway)
    assert not output.exists()
    with pytest.raises(us.InputError, match="other data or settings"):
        us.train_runet(*pairs, output, us.RUNetTraining(steps=61, **SMALL))
    fractions = []
    report = us.train_runet(*pairs, output, settings, fractions.append, points.append)
    assert min(fraction for fraction in fractions if fraction) == 0.5
    assert (points[0].step, points[-1].step) == (0, 60)
    assert report["best_validation_loss"] == min(point.validation for point in points) < points[0].validation - 0.3
    assert not set(report["training_specimens"]) & set(report["validation_specimens"])
    assert us.restore(us.read(pairs[0] / "tooth0_0.tif"), us.Restoration(weights=output)).attrs["restored"]
    assert not output.with_suffix(".checkpoint").exists()


def test_fixed_levels_stay_as_they_are(pairs, tmp_path):
    start, output = tmp_path / "start.safetensors", tmp_path / "tuned.safetensors"
    us.train_runet(*pairs, start, us.RUNetTraining(steps=4, **SMALL))
    settings = us.RUNetTraining(steps=10, batch=2, start_weights=start, learning_rate=2e-3, fixed_levels=1)
    us.train_runet(*pairs, output, settings)
    before, after = (read_weights(path).body for path in (start, output))
    same = [torch.equal(old[0][0].weight, new[0][0].weight) for old, new in zip(before.down, after.down)]
    assert same == [True, False]


def test_the_paper_s_design_trains_and_restores(pairs, tmp_path):
    output = tmp_path / "a.safetensors"
    with pytest.raises(us.InputError, match="from scratch"):
        us.train_runet(*pairs, output, us.RUNetTraining(preset="paper"))
    report = us.train_runet(*pairs, output, us.RUNetTraining(preset="paper", steps=12, **SMALL))
    assert report["best_validation_loss"] < report["first_validation_loss"]
    assert read_weights(output).architecture == "runet-paper"
    image = us.read(pairs[0] / "tooth0_0.tif")
    assert us.restore(image, us.Restoration(weights=output)).shape == image.shape
    with pytest.raises(us.InputError, match="for 64 channels, not 16"):
        us.restore(image.drop_attrs(deep=False), us.Restoration(weights=output, channels=16))


def test_the_model_cards_commands_give_the_same_weights_twice(tmp_path, cli):
    cli("train", "phantoms", "-o", tmp_path / "phantoms", "--count", 2)
    for network, options in (("gate", []), ("gingiva", ["--width", 16, "--depth", 2])):
        paths = [tmp_path / f"{network}{run}.safetensors" for run in range(2)]
        for path in paths:
            options = ["--from-scratch", "--examples", 4, "--steps", 3, "--batch", 2, *options]
            cli("train", network, tmp_path / "phantoms", "-o", path, *options)
        first, second = (read_weights(path).state_dict() for path in paths)
        assert all(torch.equal(first[name], second[name]) for name in first)


def test_mismatched_pairs_are_named(pairs, tmp_path):
    us.save(us.read(pairs[0] / "tooth1_0.tif")[:50], pairs[0] / "tooth1_1.tif", overwrite=True)
    with pytest.raises(us.InputError, match=r"tooth1_1\.tif differ"):
        us.train_runet(*pairs, tmp_path / "a.safetensors")


def test_pairs_are_made_from_dense_channel_data(sample_data, tmp_path, cli):
    (tmp_path / "in").mkdir()
    for name in ("phantom1.mat", "phantom2.mat"):
        shutil.copy(sample_data / "wires.mat", tmp_path / "in" / name)
    cli(
        "train",
        "runet",
        tmp_path / "in",
        "-o",
        tmp_path / "a.safetensors",
        "--channels",
        32,
        "--steps",
        2,
        "--batch",
        2,
    )
    assert read_weights(tmp_path / "a.safetensors").config["channels"] == 32
    source = restoration_pairs(tmp_path / "in", None, us.RUNetTraining(channels=32), torch.device("cpu"), silent)
    dense, sparse = source.draw(torch.tensor([0] * 4), (256, 256))["images"].unbind(1)
    # Grating lobes fill the dark background of the sparse image.
    assert sparse.mean() > 1.5 * dense.mean() > 0


def test_the_gingiva_network_is_tuned_on_outlines(pairs, tmp_path, cli):
    for path in pairs[1].iterdir():
        us.save((us.read(path) > 90).rename("mask"), tmp_path / "masks" / path.with_suffix(".png").name)
    output = cli(
        "train", "gingiva", pairs[1], tmp_path / "masks", "-o", tmp_path / "a.safetensors", "--steps", 6, "--batch", 2
    )
    values = dict(line.split(": ") for line in output.splitlines())
    assert float(values["best_validation_loss"]) < float(values["first_validation_loss"])


@pytest.mark.parametrize(
    ("name", "specimen"), [("tooth12_frame3", "tooth12"), ("jaw-b/img_4", "jaw-b"), ("molar_left", "molar")]
)
def test_specimens_are_read_from_names(name, specimen):
    assert specimen_of(name, us.ImageTraining().specimen_pattern) == specimen


def test_ssim_loss_equals_scikit_image_s():
    a, b = np.random.default_rng(0).random((2, 30, 40), np.float32)
    expected = structural_similarity(a, a * b, data_range=1, gaussian_weights=True, use_sample_covariance=False)
    assert losses.ssim(*(torch.tensor(x)[None, None] for x in (a, a * b))).item() == pytest.approx(expected, abs=1e-4)


def test_perceptual_loss_minds_lost_texture_more_than_a_shift_in_brightness():
    try:
        loss = losses.Perceptual()
    except us.InputError as error:
        pytest.skip(str(error))
    image = torch.rand(1, 1, 48, 48, generator=torch.Generator().manual_seed(0))
    assert loss(image, image) == 0
    assert loss(torch.full_like(image, 0.5), image) > 2 * loss(image + 0.29, image)


@pytest.mark.parametrize("seed", range(6))
def test_examples_are_seeded_and_labelled_where_they_are_bright(seed):
    example = random_example(seed)
    np.testing.assert_array_equal(example["truth"], random_example(seed)["truth"])
    envelope, (time, _) = (
        np.hypot(*example["frames"].astype(float).swapaxes(0, 1)),
        np.nonzero(np.isfinite(example["truth"][..., 0])),
    )
    z, x = example["truth"][np.isfinite(example["truth"][..., 0])].round().astype(int).T
    assert envelope[time, z, x].mean() > 1.5 * envelope.mean()


def test_an_imitation_has_the_recording_s_psf(recording, found):
    imitation = imitate(recording, for_paper=False)
    table = abs(imitation.psfs[0])
    widths = [(profile > 0.5).sum() / 8 for profile in (table.max(axis=1), table.max(axis=0))]
    assert widths == pytest.approx(found.attrs["psf_px"], rel=0.25)
    assert np.isfinite(imitation.example(1)["frames"]).all()


def test_srusnet_adapts_to_a_recording(sample_data, recording, truth, tmp_path, cli):
    # The shipped weights suit this recording already, so training starts from a copy that has been spoiled.
    spoiled, adapted = tmp_path / "spoiled.safetensors", tmp_path / "adapted.safetensors"
    network = read_weights(shipped("srusnet"))
    network.head.weight.data *= 0.3
    write_weights(network, spoiled, {})
    options = ["--start-weights", spoiled, "--steps", 50, "--batch", 2, "--learning-rate", 2e-3]
    cli("train", "srusnet", sample_data / "bubbles.mat", "-o", adapted, *options)
    bubbles, truth = us.declutter(recording)[:40], truth[truth["frame"] < 40]
    before, after = (
        us.evaluate(us.localize(bubbles, us.Localization(weights=weights)), truth=truth)["jaccard"]
        for weights in (spoiled, adapted)
    )
    assert before < 0.4 and after > 0.7
