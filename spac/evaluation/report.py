"""What an evaluation found, as data and as text."""

from dataclasses import asdict, dataclass, field
from typing import Any

from spac.core.markdown import markdown_table
from spac.evaluation.namesakes import in_words
from spac.metrics.coco import CocoAp
from spac.metrics.statistics import Breakdown, Estimate


@dataclass(frozen=True)
class PixelError:
    """The distance from label to prediction, over the `count` points that have both."""

    median: float
    mean: float
    count: int


@dataclass(frozen=True)
class Evaluation:
    """Figures are in percent, but for MPJPE (box widths), the pixel error and AUROC (0 to 1)."""

    split: str | None  # None when every picture was scored
    pictures: int
    animals: int  # those with a labelled keypoint among the shared ones
    unscaled_animals: int  # others, with too few points to tell their size: they count only for the pixel error
    missed_animals: int  # no prediction was matched to them: every point of theirs is a miss
    missed_points: int  # labelled points with no prediction, those animals' included
    threshold: float
    measures: dict[str, Breakdown]  # "pck", and on request "challenge_pck", "challenge_mpjpe" and "challenge_ap"
    pixel_error: PixelError | None
    coco_ap: CocoAp | None
    score_auroc: float | None  # how well scores tell right points from wrong
    only_in_labels: tuple[str, ...]
    only_in_predictions: tuple[str, ...]
    predicted_animals: int = 0  # left out of the labels, as their keypoints have scores
    resized_pictures: int = 0  # left out, as their size is not the one that the labels state
    trained_on: int = 0  # scored pictures that the model's fingerprints show it to have learned from
    pck_held_out: float | None = None  # on the other pictures, if there are both kinds
    in_view_auroc: float | None = None  # how well the model tells visible labels from hidden and blank ones
    misnamed: dict[str, str] = field(default_factory=dict)  # labels that lie on another of the model's keypoints

    @property
    def pck(self) -> float:
        """The mean over all shared keypoints."""
        return self.measures["pck"].mean.value

    @property
    def pck_ap10k(self) -> float | None:
        """The mean over the shared keypoints that AP-10K has."""
        mean = self.measures["pck"].ap10k_mean
        return mean.value if mean else None

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON values."""
        return {"pck": self.pck, "pck_ap10k": self.pck_ap10k, **asdict(self)}

    def to_text(self, *, per_keypoint: bool = False) -> str:
        """The headline figures, then tables by part (or keypoint) and species."""
        blocks = [self._headlines(), self._table("keypoints" if per_keypoint else "parts")]
        if len(self.measures["pck"].species) > 1:
            blocks.append(self._table("species"))
        return "\n\n".join(block for block in (*blocks, self._remarks()) if block)

    def overlap_warning(self) -> str:
        """Why the figures flatter the model, if it was trained on some of these pictures. Otherwise it is empty."""
        if not self.trained_on:
            return ""
        text = f"Not held out: the model was trained on {self.trained_on} of these {self.pictures} pictures."
        if self.pck_held_out is None:
            return text
        return (
            f"{text} On the other {self.pictures - self.trained_on}, {self._title('pck')} is {self.pck_held_out:.1f}."
        )

    def _title(self, measure: str) -> str:
        challenge = {"challenge_pck": "PCK@0.2", "challenge_mpjpe": "MPJPE", "challenge_ap": "AP"}
        return f"Challenge {challenge[measure]}" if measure in challenge else f"PCK@{self.threshold:g}"

    def _headlines(self) -> str:
        pck = self.measures["pck"]
        lines = [f"{self._title('pck')}: {with_interval(pck.mean)} over {len(pck.keypoints)} keypoints"]
        if pck.ap10k_mean and pck.ap10k_mean.count != pck.mean.count:
            lines[0] += f"; {with_interval(pck.ap10k_mean)} over those that AP-10K has"
        lines += [self.overlap_warning()] if self.trained_on else []
        lines += [f"{self._title(name)}: {_cell(name, self.measures[name].mean)}" for name in list(self.measures)[1:]]
        if ap := self.coco_ap:
            lines.append(f"COCO AP: {with_interval(ap.mean)}; AP50 {ap.ap50:.1f}; AP75 {ap.ap75:.1f}")
        if error := self.pixel_error:
            lines.append(f"Error in pixels: median {error.median:.1f}; mean {error.mean:.1f}")
        if self.score_auroc is not None:
            lines.append(f"Scores tell right points from wrong with AUROC {self.score_auroc:.2f}")
        if self.in_view_auroc is not None:
            lines.append(
                f"The model tells visible points from hidden and blank ones with AUROC {self.in_view_auroc:.2f}"
            )
        where = f" of the {self.split} split" if self.split else ""
        intervals = "They are too few for an interval." if pck.mean.low is None else "Brackets hold 95% intervals."
        lines.append(f"{self.animals} animals in {self.pictures} pictures{where}. {intervals}")
        return "\n".join(lines)

    def _table(self, slices: str) -> str:
        columns: dict[str, dict[str, Estimate]] = {name: getattr(each, slices) for name, each in self.measures.items()}
        header = [{"parts": "Part", "keypoints": "Keypoint", "species": "Species"}[slices], *map(self._title, columns)]
        if self.coco_ap and slices == "species":
            columns["coco_ap"] = self.coco_ap.species
            header.append("COCO AP")
        rows = [
            [name, *(_cell(measure, column.get(name)) for measure, column in columns.items()), str(estimate.count)]
            for name, estimate in columns["pck"].items()
        ]
        return markdown_table([*header, "Points"], rows)

    def _remarks(self) -> str:
        left_out = (
            (self.predicted_animals, "Left out: {} animals whose keypoints are predictions, not labels."),
            (self.resized_pictures, "Left out: {} pictures of another size than the labels state."),
            (self.unscaled_animals, "Only in the pixel error: {} animals with too few points to tell their size."),
        )
        lines = [text.format(count) for count, text in left_out if count]
        if self.missed_points:
            lines.append(
                f"Counted as misses: {self.missed_points} points with no prediction, "
                f"including those of {self.missed_animals} animals that were not found."
                + (" MPJPE leaves them out." if "challenge_mpjpe" in self.measures else "")
            )
        for owner, names in (("labels", self.only_in_labels), ("predictions", self.only_in_predictions)):
            if names:
                lines.append(f"Not scored, as only the {owner} have them: {', '.join(names)}")
        if self.misnamed:
            lines.append(
                f"Names differ: {in_words(self.misnamed)}. To score them so, list each under `rename` in a "
                "--skeleton file. `spac train` needs no such file."
            )
        return "\n".join(lines)


def with_interval(estimate: Estimate, digits: int = 1) -> str:
    """As in `81.2 (78.0 to 84.1)`. Resamples that all agree show nothing of the spread, so they give no interval."""
    if estimate.low == estimate.high:
        return f"{estimate.value:.{digits}f}"
    return f"{estimate.value:.{digits}f} ({estimate.low:.{digits}f} to {estimate.high:.{digits}f})"


def _cell(measure: str, estimate: Estimate | None) -> str:
    return with_interval(estimate, 3 if measure == "challenge_mpjpe" else 1) if estimate else ""
