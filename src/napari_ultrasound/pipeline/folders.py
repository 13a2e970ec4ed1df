"""Folders of images or masks, compared pair by pair."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..data.errors import naming
from ..data.metadata import Metadata, described_by
from ..data.report import Report
from ..data.stage import Progress, history_step, silent
from ..io.files import read
from ..io.listing import IMAGES
from ..io.pairing import any_private, paired_files
from ..io.results.pseudonyms import pseudonym, pseudonyms_along
from ..metrics.agreement import paired_statistics
from ..metrics.image_quality import Comparison, image_quality
from ..periodontal.overlap import Overlap, overlap

if TYPE_CHECKING:
    from matplotlib.figure import Figure

QUALITY = {"ssim": "SSIM", "mse": "MSE", "psnr_db": "PSNR (dB)"}


def overlap_of_folders(first: Path, second: Path, settings: Overlap = Overlap(), progress: Progress = silent) -> Report:
    """IoU and Dice of each pair of masks or ROIs of the same name, and their means."""
    table, sources = _each_pair([first, second], progress, lambda a, b: overlap(a, settings, second=b).values)
    values = {"pairs": len(table), "undefined": int(table["iou"].isna().sum())}
    report = Report("IoU", table[["iou", "dice"]].astype(float).mean().to_dict() | values, table)
    return described_by(report, sources.changed(history=[history_step("iou", settings)]))


def quality_of_folders(
    images: Path, reference: Path, baseline: Path | None = None, progress: Progress = silent
) -> Report:
    """SSIM, MSE and PSNR of a test set; with a baseline such as the sparse inputs, paired t-tests against it."""

    def measure(dense: Any, image: Any, before: Any = None) -> dict[str, Any]:
        values = image_quality(image, reference=dense).values
        earlier = {} if before is None else image_quality(before, reference=dense).values
        return values | {f"baseline_{name}": earlier[name] for name in QUALITY if name in earlier}

    table, sources = _each_pair([reference, images, *([baseline] if baseline else [])], progress, measure)
    scores = table.drop(columns=["name", "restored"], errors="ignore").astype(float)
    values = {"images": len(table)} | scores.mean().to_dict()
    for name in QUALITY if baseline and len(table) > 1 else ():
        pairs = scores[[name, f"baseline_{name}"]].dropna().to_numpy()
        values[f"{name}_t_test_p"] = paired_statistics(*pairs.T)["t_test_p"] if len(pairs) > 1 else None

    def draw(figure: Figure) -> None:
        for axes, (name, label) in zip(figure.subplots(1, 3), QUALITY.items()):
            columns = [f"baseline_{name}", name][not baseline :]
            axes.plot(
                ["baseline", "images"][not baseline :],
                scores[columns].T,
                "o-",
                color="C0",
                alpha=0.5,
                markersize=3,
            )
            p = values.get(f"{name}_t_test_p")
            axes.set(ylabel=label, title="" if p is None else f"p = {p:.2g}", xmargin=0.3)

    report = Report("Image quality", values, table, draw)
    return described_by(report, sources.changed(history=[history_step("quality", Comparison())]))


def _each_pair(folders: list[Path], progress: Progress, measure: Callable[..., dict]) -> tuple[pd.DataFrame, Metadata]:
    folders = list(map(Path, folders))
    groups = paired_files(folders, (*IMAGES, ".roi", ".zip"))
    private = any_private(groups)
    rows = []
    for done, (name, files) in enumerate(groups.items()):
        progress(done / len(groups))
        with naming(files[0]):
            rows.append({"name": pseudonyms_along(name) if private else name} | measure(*map(read, files)))
    sources = Metadata(
        inputs=[pseudonym(folder.resolve().name) if private else folder.name for folder in folders],
        source_paths=[str(file.resolve()) for files in groups.values() for file in files],
        source_folders=[str(folder.resolve()) for folder in folders],
        pseudonyms={pseudonyms_along(name): name for name in groups if private},
    )
    return pd.DataFrame(rows), sources
