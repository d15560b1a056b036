"""What detected boxes cost against true ones, and how well scores tell right keypoints from wrong.

python -m spac.benchmarks.detection LABELS... [--model MODEL] [--fast]
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import spac
from spac.core.markdown import markdown_table
from spac.evaluation import held_out
from spac.formats import read_dataset
from spac.inference.detector import DETECTOR, FAST_SIZES, SIZES, Detector
from spac.inference.predictor import BoxFinder
from spac.models import KeypointModel, load_model

HEADER = ["Labels", "Animals", "Boxes", "PCK@0.05", "Animals missed", "Score AUROC", "CPU s a picture"]


def measure(labels: str, model: KeypointModel, detector: BoxFinder, fast: bool) -> list[list[str]]:
    """A row for the true boxes and one for detected ones, each through `spac.predict` and `spac.evaluate`."""
    split, _ = held_out(read_dataset(labels))
    rows = []
    for boxes in ("true", "detected"):
        with TemporaryDirectory() as folder:
            out, start = Path(folder, "predictions.json"), time.process_time()
            spac.predict(
                labels, out=out, model=model, detector=detector, detect=boxes != "true", split=split, fast=fast
            )
            seconds = time.process_time() - start
            report = spac.evaluate(labels, predictions=out, split=split)
        auroc = "" if report.score_auroc is None else f"{report.score_auroc:.2f}"
        figures = [f"{report.pck:.1f}", str(report.missed_animals), auroc, f"{seconds / report.pictures:.2f}"]
        rows.append(["/".join(Path(labels).parts[-2:]), str(report.animals), boxes, *figures])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", nargs="+")
    parser.add_argument("--model", default="starter")
    parser.add_argument("--detector", default=DETECTOR)
    parser.add_argument("--fast", action="store_true", help="as in `spac predict`")
    options = parser.parse_args()
    model = load_model(options.model)
    detector = Detector(options.detector, sizes=FAST_SIZES if options.fast else SIZES)
    rows = [row for labels in options.labels for row in measure(labels, model, detector, options.fast)]
    print(markdown_table(HEADER, rows))


if __name__ == "__main__":
    main()
