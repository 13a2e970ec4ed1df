"""Stages run over folders of images."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..data.errors import InputError, explain, naming
from ..data.report import Report
from ..data.stage import Data, Progress, Settings, Stage, part, silent
from ..io.dicom import is_dicom
from ..io.files import read, save
from ..io.listing import IMAGES, PICTURES, TIFFS, files_under, paired_files
from ..metrics.agreement import paired_statistics
from ..metrics.image_quality import image_quality
from ..periodontal.overlap import Overlap, overlap
from ..periodontal.restore import uncertainty_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

QUALITY = {"ssim": "SSIM", "mse": "MSE", "psnr_db": "PSNR (dB)"}


def run_on_files(
    stage: Stage,
    source: Path,
    output: Path,
    settings: Settings,
    progress: Progress = silent,
    *,
    uncertainty: Path | None = None,
    opener: Callable[[Path], Data] = read,
) -> tuple[int, list[str]]:
    """Run a stage on an image, or on each under a folder, keeping the names. Gives the count and the failures."""
    single = not source.is_dir() or source.suffix == ".zarr"
    if not single and output.resolve() == source.resolve():
        raise InputError(f"{output} would overwrite the inputs. Choose another folder.")
    inside = [
        folder.resolve()
        for folder in (output, uncertainty)
        if folder and not source.resolve().is_relative_to(folder.resolve())
    ]
    files = (
        [source]
        if single
        else [f for f in files_under(source, IMAGES) if not any(map(f.resolve().is_relative_to, inside))]
    )
    if not files:
        raise InputError(f"{source}: The folder holds no images.")
    failures, named = (
        [],
        single and output.suffix.lower() in (*TIFFS, *PICTURES, ".zarr", ".roi", ".zip") and not output.is_dir(),
    )
    for done, file in enumerate(files):
        name = Path(file.name) if single else file.relative_to(source)
        try:
            with naming(file):
                data = opener(file)
                result = stage.run(data, settings, part(progress, done, len(files)))
            result.attrs["source_paths"] = list(map(str, files))
            # A DICOM file's own name may give the patient away.
            name = name.with_name(data.attrs["inputs"][0]) if is_dicom(file) else name
            # JPEG would blur a mask's edge, and scanners' own formats are only read.
            kept = name.suffix.lower() in (
                *TIFFS,
                ".zarr",
                ".png",
                ".bmp",
                *(() if result.name == "mask" else PICTURES),
            )
            name = name if kept else name.with_suffix(".tif")
            save(result, output if named else output / name)
            if uncertainty:
                save(uncertainty_of(result), uncertainty / name.with_suffix(".tif"))
        except InputError as error:
            if single:
                raise
            failures.append(explain(error))
    return len(files) - len(failures), failures


def overlap_of_folders(first: Path, second: Path, settings: Overlap = Overlap(), progress: Progress = silent) -> Report:
    """IoU and Dice of each pair of masks or ROIs of the same name, and their means."""
    table, attrs = _each_pair([first, second], progress, lambda a, b: overlap(a, settings, second=b).values)
    values = {"pairs": len(table), "undefined": int(table["iou"].isna().sum())}
    return Report("IoU", table[["iou", "dice"]].astype(float).mean().to_dict() | values, table, attrs=attrs)


def quality_of_folders(
    images: Path, reference: Path, baseline: Path | None = None, progress: Progress = silent
) -> Report:
    """SSIM, MSE and PSNR of a test set; with a baseline such as the sparse inputs, paired t-tests against it."""

    def measure(dense: Any, image: Any, before: Any = None) -> dict[str, Any]:
        values = image_quality(image, reference=dense).values
        earlier = {} if before is None else image_quality(before, reference=dense).values
        return values | {f"baseline_{name}": earlier[name] for name in QUALITY if name in earlier}

    table, attrs = _each_pair([reference, images, *([baseline] if baseline else [])], progress, measure)
    scores = table.drop(columns=["name", "restored"], errors="ignore").astype(float)
    values = {"images": len(table)} | scores.mean().to_dict()
    for name in QUALITY if baseline and len(table) > 1 else ():
        pairs = scores[[name, f"baseline_{name}"]].dropna().to_numpy()
        values[f"{name}_t_test_p"] = paired_statistics(*pairs.T)["t_test_p"] if len(pairs) > 1 else None

    def draw(figure: "Figure") -> None:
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

    return Report("Image quality", values, table, draw, attrs=attrs)


def _each_pair(folders: list[Path], progress: Progress, measure: Callable[..., dict]) -> tuple[pd.DataFrame, dict]:
    groups, rows = paired_files(folders, (*IMAGES, ".roi", ".zip")), []
    for done, (name, files) in enumerate(groups.items()):
        progress(done / len(groups))
        with naming(files[0]):
            rows.append({"name": name} | measure(*map(read, files)))
    attrs = {
        "inputs": [f.name for f in folders],
        "source_paths": [str(f) for files in groups.values() for f in files],
    }
    return pd.DataFrame(rows), attrs
