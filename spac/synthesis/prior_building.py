"""The `prior` verb: learn a pose prior from animated glTF files, or rebuild the bundled ones from written gaits."""

import logging
from pathlib import Path

import numpy as np

from spac.animals.gaits import BEHAVIOURS, GAITS, written_poses
from spac.core.animal import BODY_PLANS
from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.core.outputs import require_free, write_stamped, write_whole
from spac.core.pose import JOINTS, Pose
from spac.core.sources import Sources, listed
from spac.priors import Prior, bundled_prior, load_prior, save_prior
from spac.priors.fitting import EPOCHS, PAPER_JOINTS, fit_prior
from spac.priors.histograms import plot_histograms

log = logging.getLogger(__name__)

BUNDLED_NAMES = (*BODY_PLANS, "legs")
_POSES_A_BEHAVIOUR = 800
_LEAST_POSES, _MOST_POSES = 1000, 8000  # clips are repeated or thinned to this, so that training takes a steady time


def prior(
    files: Sources = (),
    *,
    out: str | Path,
    plot: str | Path | None = None,
    legs_only: bool = False,
    epochs: int = EPOCHS,
    seed: int = 0,
) -> dict[str, float]:
    """Learn a pose prior, or plot one.

    Args:
        files: Animated glTF files. With none, the bundled priors are rebuilt, each in a subfolder.
        out: A new or empty folder. With `plot`, the picture to write.
        plot: A prior's folder or a bundled name. Nothing is learned, and its histograms are drawn.
        legs_only: Learn only the paper's 12 leg joints.
        epochs: Passes through the poses.
        seed: Decides the first weights and the order of the poses.

    Returns:
        For each prior, the share of draws that its filter rejects, from 0 to 1.
    """
    out, paths = Path(out), [Path(file) for file in listed(files)]
    if plot is not None:
        if paths or out.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg"):
            raise SpacError("--plot takes no files, and its --out is a picture, such as angles.png.")
        plotted = bundled_prior(str(plot)) if plot in BUNDLED_NAMES else load_prior(plot)
        job = f"prior --plot {plot if plot in BUNDLED_NAMES else Path(plot).resolve()}"
        write_stamped(out, plot_histograms(plotted, out.suffix[1:].lower()), job)
        return {str(plot): plotted.rejection_rate()}
    if epochs < 1 or seed < 0:
        raise SpacError("--epochs must be 1 or more, and --seed 0 or more.")
    folders = [out] if paths else [out / name for name in BUNDLED_NAMES]
    for folder in folders:
        require_free(folder)

    rates = {}
    for folder in folders:
        learned = _from_clips(paths, legs_only, epochs, seed) if paths else _from_gaits(folder.name, epochs, seed)
        save_prior(learned, folder)
        write_whole(folder / "histograms.png", plot_histograms(learned))
        rates[str(folder)] = learned.rejection_rate()
    return rates


def _from_gaits(name: str, epochs: int, seed: int) -> Prior:
    rng = np.random.default_rng(seed)
    if name != "legs":
        return fit_prior(name, written_poses(name, _POSES_A_BEHAVIOUR, rng), BEHAVIOURS[name], epochs=epochs, seed=seed)
    poses = written_poses("hoofed", _LEAST_POSES // 4, rng)
    moving = np.concatenate([angles for behaviour, angles in poses.items() if behaviour in (*GAITS, "standing")])
    return fit_prior("hoofed", {"moving": moving}, {"moving": 1}, joints=PAPER_JOINTS, epochs=epochs, seed=seed)


def _from_clips(paths: list[Path], legs_only: bool, epochs: int, seed: int) -> Prior:
    from spac.animals.rigs import load_clips

    plans, frames = [], list[Array]()
    for path in paths:
        plan, clips = load_clips(path)
        log.info("%s: %d poses from %d clips, %s body", path.name, sum(map(len, clips.values())), len(clips), plan)
        plans.append(plan)
        frames += [angles for clip in clips.values() for angles in clip]
    if not frames:
        raise SpacError("These files hold no animation clips to learn from.")
    if "primate" in plans and set(plans) != {"primate"}:
        raise SpacError("These files mix primates with four-footed animals. Learn one prior for each.")
    poses = np.array(frames + [Pose(angles).mirrored().angles for angles in frames])
    order = np.random.default_rng(seed).permutation(len(poses))
    poses = poses[np.resize(order, np.clip(len(poses), _LEAST_POSES, _MOST_POSES))]
    joints = PAPER_JOINTS if legs_only else JOINTS
    return fit_prior(
        max(plans, key=plans.count), {"moving": poses}, {"moving": 1}, joints=joints, epochs=epochs, seed=seed
    )
