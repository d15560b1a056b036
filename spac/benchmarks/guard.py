"""Measure how many faulty paintings the label guard catches, and how many faithful ones it lets through.

    python -m spac.benchmarks.guard [--count 60] [--seed 2] [--species zebra rhino] [--model DIR] [--sheet FILE]

The guard's thresholds were chosen on seed 1.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tqdm import tqdm

from spac.benchmarks.restylings import FAITHFUL, FAULTY, restyle
from spac.core.arrays import Array
from spac.core.images import save_image
from spac.core.keypoints import Keypoints
from spac.core.sample import Sample
from spac.core.seeds import stream
from spac.drawing import contact_sheet, draw_keypoints
from spac.styling.guard import KEYPOINTS, OUTLINE, LabelGuard, Predict
from spac.synthesis.scenes import SceneSettings, render_sample
from spac.synthesis.workers import RenderPool


def asking_once_about(render: Sample, predict: Predict) -> Predict:
    """The guard looks at the same render beside each of its paintings."""
    (known,) = predict([render.image], [render.keypoints.boxes])

    def ask(images: Sequence[Array], boxes: Sequence[Array]) -> list[Keypoints]:
        pairs = zip(images, boxes, strict=True)
        return [known if image is render.image else predict([image], [found])[0] for image, found in pairs]

    return ask


def main() -> None:
    from spac.models import load_model

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--species", nargs="+", default=["zebra", "rhino"])
    parser.add_argument("--model", default="starter")
    parser.add_argument("--sheet", type=Path, metavar="FILE", help="save a picture of the guard's mistakes")
    options = parser.parse_args()
    scene = SceneSettings(species=tuple(options.species), seed=options.seed, count=options.count)
    predict = partial(load_model(options.model).predict, flip_test=False)
    verdicts, mistakes = defaultdict[object, Counter[str | None]](Counter), {}
    with RenderPool(1) as pool:
        renders = pool.map(partial(render_sample, scene), range(options.count))
        for index, render in enumerate(tqdm(renders, total=options.count, unit="render", disable=None)):
            guard = LabelGuard(asking_once_about(render, predict))
            for stylizer in FAULTY + FAITHFUL:
                picture = restyle(render, stylizer, stream(options.seed, index, stylizer.__name__))
                if picture is not None:
                    (fault,) = guard.faults([render], [picture])
                    verdicts[stylizer][fault] += 1
                    if (fault is None) == (stylizer in FAULTY):
                        mistakes[f"{index} {stylizer.__name__}"] = draw_keypoints(picture, render.keypoints)
    print("| Stylizer | Pictures | Passed | Caught by outline | Caught by keypoints | Right |\n" + "|---" * 6 + "|")
    for name, group in (("all faulty", FAULTY), ("all faithful", FAITHFUL)):
        rows = {stylizer.__name__.replace("_", " "): verdicts[stylizer] for stylizer in group}
        for label, row in (rows | {name: sum(rows.values(), Counter[str | None]())}).items():
            right = (row[None] if group is FAITHFUL else row.total() - row[None]) / max(1, row.total())
            print(f"| {label} | {row.total()} | {row[None]} | {row[OUTLINE]} | {row[KEYPOINTS]} | {right:.0%} |")
    if options.sheet:
        save_image(contact_sheet(list(mistakes.values()), list(mistakes)), options.sheet)


if __name__ == "__main__":
    main()
