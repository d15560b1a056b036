"""`spac.label`: pick pictures, and open the editor on them."""

import logging
from pathlib import Path

from spac.core.errors import SpacError
from spac.core.outputs import require_free
from spac.core.skeleton import AP10K
from spac.core.sources import Sources, listed
from spac.formats import read_skeleton
from spac.inference.detector import DETECTOR, whole_frames
from spac.inference.predictor import BoxFinder
from spac.labelling.imports import holds_labels
from spac.labelling.picker import COUNT, Picker, default_skeleton, media_outside, pick
from spac.labelling.project import LABELS_FILE, Project, opened
from spac.labelling.proposals import require_network
from spac.ui.editor.desk import OwnProject
from spac.ui.models import Models
from spac.ui.server import check_address, serving
from spac.ui.styles import Styles

log = logging.getLogger(__name__)


def label(
    media: Sources = (),
    *,
    out: str | Path,
    count: int | None = None,
    model: str | Path = "starter",
    skeleton: str | Path | None = None,
    species: str | None = None,
    detector: str | Path = DETECTOR,
    whole_frame: bool = False,
    seed: int = 0,
    device: str | None = None,
    port: int | None = None,
    host: str | None = None,
    browser: bool = False,
) -> None:
    """`pick`, and then serve the editor on the project until Ctrl-C. Every edit is saved in `out` at once.

    Args:
        media: As for `pick`. Without it, the project opens as it is.
        out: A new or empty folder, or a project.
        count: How many pictures to add. By default 10, or none while the project has proposals left.
        model: What proposes the keypoints, and what training starts from: a folder, a checkpoint or a Hub id.
        skeleton: As for `pick`.
        species: As for `pick`.
        detector: A transformers object detector, as a folder or Hub id.
        whole_frame: As for `pick`.
        seed: As for `pick`.
        device: As for `pick`. Training runs there too.
        port: By default the first free one from 7860.
        host: The address to listen on. By default only this machine can reach the editor.
        browser: Open the page in a browser.
    """
    out, sources = Path(out), listed(media)
    check_address(host, port)
    require_free(out, LABELS_FILE)
    waiting = sum(entry.waits for entry in Project(out, AP10K).entries.values())
    are_labels = len(sources) == 1 and holds_labels(sources[0])
    files = media_outside(out, sources) if sources and not are_labels else []
    if count is not None and not sources:
        raise SpacError("--count needs photos or videos to pick from.")
    models = Models([model], detector, device)
    models.load()
    network = require_network(models.keypoint_model(name := models.names[0]))

    def find() -> BoxFinder:
        return whole_frames if whole_frame else models.detector()

    if files and waiting and count is None:
        log.info("%d pictures still have proposals, so none is added. --count adds more.", waiting)
    elif sources:
        log.info("Choosing pictures..." if files else "Copying the labels...")
        options = {"skeleton": skeleton, "species": species, "seed": seed, "count": COUNT if count is None else count}
        pick(sources, out=out, model=network, detector=lambda images: find()(images), **options)  # type: ignore[arg-type]
    first = read_skeleton(skeleton) if skeleton and not sources else default_skeleton(network)
    with opened(out, first) as project:
        finding = "--whole-frame" if whole_frame else f"--detector={detector}"
        unlabelled = [finding, *(f"--unlabelled={source}" for source in sources)] if files else []
        own = OwnProject(
            project, name, str(model), unlabelled, lambda: Picker(files, find(), species, seed), bool(host)
        )
        with serving(Styles("plain"), models, host=host, port=port, browser=browser, own=own) as page:
            page.block_thread()
