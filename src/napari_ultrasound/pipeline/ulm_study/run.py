"""A whole ULM study: many blocks, in this process or on a Dask cluster."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ...beamforming.settings import Compounding
from ...beamforming.sound_speed import estimate_sound_speed
from ...data.errors import InputError, explain, naming
from ...data.geometry.channels import is_channel_data
from ...data.stage import Progress, part, silent
from ...io.files import RECORDINGS, read_all
from ...io.images.dicom.header import may_be_cine
from ...io.listing import PICTURES, TIFFS, files_in, is_dicom, is_folder
from ...ulm.motion.correction import resting_image
from .admission import admit
from .block import UlmRecipe, load_block, open_recording, run_block, to_images
from .cluster import on_cluster
from .folder import StudyFolder
from .totals import Totals


@dataclass
class Study:
    folder: Path
    blocks: int
    localizations: int
    tracks: int
    #: A sentence for each block that was left out, which names it.
    failures: list[str]
    #: The file that each pseudonym in the results stands for. This is not saved.
    pseudonyms: dict[str, str]
    #: Sentences on what was done to blocks that the user might not expect.
    notes: list[str]


def run_ulm(
    inputs: str | Path | Iterable[str | Path],
    folder: str | Path,
    recipe: UlmRecipe | None = None,
    progress: Progress = silent,
    *,
    array: str | None = None,
    scheduler: str | None = None,
    on_map: Callable[[xr.DataArray], None] | None = None,
    overwrite: bool = False,
    recipe_file: str | Path | None = None,
) -> Study:
    """Run the ULM chain over files, or a folder of them, and write tables, maps and a report.

    Finished blocks are kept in the output folder, so an interrupted run resumes. A block that fails is
    left out and named in the result.

    Parameters
    ----------
    scheduler
        The address of a Dask scheduler. Its workers must see the same paths. Without it, no port is opened.
    on_map
        Called with the density map so far, after each block.
    overwrite
        Replace files of the results' names even if they are not this study's own earlier results.
    recipe_file
        The file that the recipe was read from, which is then never replaced.
    """
    given = [Path(path).resolve() for path in ([inputs] if isinstance(inputs, str | Path) else inputs)]
    paths = find_blocks(given)
    recipe = recipe or UlmRecipe()
    output = StudyFolder(Path(folder).resolve(), given, paths, array, (Path(recipe_file),) if recipe_file else ())
    align = len(paths) > 1 and recipe.changes("motion").get("motion") != "off"
    with output.claimed(overwrite):
        recipe, notes = _with_one_sound_speed(paths, recipe, array)
        reference = _common_reference(paths, recipe, array) if align else None
        work = partial(_attempt, recipe=recipe, cache=output.cache, array=array, reference=reference)
        running = partial(_scaled, progress, 0, 0.9)
        outcomes = on_cluster(work, paths, scheduler, running) if scheduler else _here(work, paths, running)
        done = _collected(outcomes, recipe, on_map)
        if not any(isinstance(outcome, Path) for outcome in done):
            raise InputError("\n".join(map(str, done)))
        totals = Totals(recipe, admit(paths, done, align), output)
        totals.write(overwrite, partial(_scaled, progress, 0.9, 1))
        for stale in set(output.cache.glob("*.npz")) - set(done):
            stale.unlink()
    merged = len(paths) - len(totals.failures)
    return Study(
        output.path,
        merged,
        totals.localizations,
        totals.tracks,
        totals.failures,
        totals.pseudonyms,
        notes + totals.notes,
    )


def _collected(
    outcomes: Generator[Path | str], recipe: UlmRecipe, on_map: Callable[[xr.DataArray], None] | None
) -> list[Path | str]:
    done = []
    preview: Any = None
    with closing(outcomes):
        for outcome in outcomes:
            done.append(outcome)
            if on_map and isinstance(outcome, Path):
                density = recipe.run("map", load_block(outcome).corrected)
                same_grid = preview is not None and preview.shape == density.shape
                on_map(preview := density.copy(data=density.values + preview.values) if same_grid else density)
    return done


def find_blocks(inputs: list[Path]) -> list[Path]:
    """A folder stands for the recordings in it, unless it is one recording itself."""
    paths = []
    for path in inputs:
        found = files_in(path, RECORDINGS) if is_folder(path) else []
        found = [p for p in found if not p.name.endswith("_sequence.mat") and not p.name.startswith("metadata")]
        # Stills and reports lie among a scanner's cines. A folder of nothing but stills is one series.
        found = [p for p in found if not is_dicom(p) or may_be_cine(p)]
        only_pictures = all(p.suffix.lower() in TIFFS + PICTURES for p in found)
        if only_pictures and _are_frames(found):
            found = []
        paths += [p.resolve() for p in found if only_pictures or p.suffix.lower() not in PICTURES] or [path]
    if not paths:
        raise InputError("Give at least one recording.")
    return list(dict.fromkeys(paths))


def _are_frames(files: list[Path]) -> bool:
    """Whether the files are single images rather than recordings, by the first that opens."""
    for file in files:
        with suppress(InputError):
            return next(iter(read_all(file).values())).ndim == 2
    return False


def _scaled(progress: Progress, start: float, end: float, fraction: float) -> None:
    progress(start + (end - start) * fraction)


def _with_one_sound_speed(paths: list[Path], recipe: UlmRecipe, array: str | None) -> tuple[UlmRecipe, list[str]]:
    """All blocks need the same grid, so an estimated sound speed is taken from the first good one."""
    compounding = Compounding(**dict(recipe.settings["compound"]))
    for path in paths if compounding.estimate_sound_speed else ():
        try:
            data = open_recording(path, recipe, array)
        except InputError:
            continue
        if not is_channel_data(data):
            break
        with naming(path):
            speed = estimate_sound_speed(data, compounding)
        calibration = recipe.settings["calibrate"].model_copy(update={"sound_speed_m_s": speed})
        fixed = compounding.model_copy(update={"estimate_sound_speed": False})
        note = f"{path.name}: Its echoes focus best at {speed:.0f} m/s, which was used for every block."
        return UlmRecipe(*recipe.settings.values(), calibration, fixed), [note]
    return recipe, []


def _common_reference(paths: list[Path], recipe: UlmRecipe, array: str | None) -> np.ndarray | None:
    """The resting frame of the first good block, to which all blocks are aligned."""
    for path in paths:
        with suppress(InputError):
            data = open_recording(path, recipe, array)
            step = max(data.sizes.get("time", 1) // 48, 1)
            return resting_image(to_images(data.isel(time=slice(None, None, step), missing_dims="ignore"), recipe))
    return None


def _attempt(path: Path, progress: Progress = silent, **options: object) -> Path | str:
    try:
        return run_block(path, progress=progress, **options)  # type: ignore[arg-type]
    except InputError as error:
        return explain(error)
    except (OSError, MemoryError) as error:
        return f"{path}: {explain(error)}"


def _here(work: Callable[..., Path | str], paths: list[Path], progress: Progress) -> Generator[Path | str]:
    for index, path in enumerate(paths):
        progress(index / len(paths))
        yield work(path, part(progress, index, len(paths)))
