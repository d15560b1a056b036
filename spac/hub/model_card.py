"""A model's card."""

import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from spac.core.markdown import code_block, escape, markdown_table
from spac.core.skeleton import Skeleton
from spac.formats.cards import CITATION, Terms, card, skeleton_section, spell_command
from spac.formats.parquet.manifest import PREVIEW
from spac.models.config import NO_WEIGHTS

if TYPE_CHECKING:
    from spac.evaluation.report import Evaluation

_MEASURED_IN_TRAINING = ("pck_before", "pck_after", "pck_by_keypoint", "measured")


def model_card(
    saved: dict[str, Any], repo_id: str, terms: Terms, results: Sequence[tuple[str, "Evaluation"]], *, preview: bool
) -> str:
    """The card for a saved config, with the `results` of each named set of labels."""
    skeleton, model, training = Skeleton.from_dict(saved["skeleton"]), saved["model"], dict(saved["training"])
    base = None if model["weights"] == NO_WEIGHTS else model["weights"]
    command, notes = training.pop("command", None) or _command(model, training), training.pop("notes", [])
    held_out = _held_out({key: training.pop(key, None) for key in _MEASURED_IN_TRAINING}, training)
    header = {
        "license": terms.license or "other",
        "library_name": "spac",
        "pipeline_tag": "keypoint-detection",
        "tags": ["spac", "animal-pose"],
        **({"base_model": base} if base else {}),
    }
    inherited = f"The backbone's weights come from {escape(base)}, whose licence applies to them." if base else ""
    return card(
        header,
        [
            f"# {escape(repo_id.split('/')[-1])}",
            f"A SPAC model that places {len(skeleton)} keypoints on each animal in a photo or video."
            f" It is a {escape(model['backbone'])} backbone with a heatmap decoder.",
            " ".join(map(escape, notes)),
            f"![The model's predictions]({PREVIEW})" if preview else "",
            _usage(repo_id),
            "## Results",
            _scores(results),
            *held_out,
            skeleton_section(skeleton),
            "## Training",
            code_block("sh", [command]),
            markdown_table(("Entry", "Value"), _entries(training)) if training else "",
            "## Licences",
            *terms.sentences(),
            f"The terms of the training data apply to this model. {inherited}".strip(),
            CITATION,
        ],
    )


def _command(model: dict[str, Any], training: dict[str, Any]) -> str:
    """The settings that a saved model records, as a command. The data's paths are never recorded."""
    network = {name: model[name] for name in ("backbone", "weights", "decoder", "size", "rank")}
    init = training.get("init")
    options = {"init": init, **(network if init in (None, "none") else {}), "steps": training.get("steps")}
    return f"{spell_command('train DATA', options)} --out DIR"


def _usage(repo_id: str) -> str:
    commands = [
        ["spac", "predict", "photo.jpg", "--out", "keypoints.json", "--model", repo_id],
        ["spac", "train", "my-labels.json", "--out", "runs/mine", "--init", repo_id],
    ]
    python = ["import spac", "", f"spac.predict('photo.jpg', out='keypoints.json', model={repo_id!r})"]
    return f"## Use\n\n{code_block('sh', map(shlex.join, commands))}\n\n{code_block('python', python)}"


def _scores(results: Sequence[tuple[str, "Evaluation"]]) -> str:
    if not results:
        return "No test set was scored for this card. `spac evaluate LABELS --model ID` scores one."
    from spac.evaluation.report import with_interval

    rows = [
        (name, result.split or "all", result.animals, len(pck.keypoints), with_interval(pck.mean))
        for name, result in results
        for pck in [result.measures["pck"]]
    ]
    method = "Measured by `spac evaluate` on true boxes. Brackets hold 95% intervals."
    warnings = [escape(f"{name}. {result.overlap_warning()}") for name, result in results if result.trained_on]
    return "\n\n".join(
        [markdown_table(("Labels", "Split", "Animals", "Keypoints", "PCK@0.05"), rows), *warnings, method]
    )


def _held_out(measured: dict[str, Any], training: dict[str, Any]) -> list[str]:
    """What training measured on the pictures that it kept aside."""
    if measured["pck_after"] is None:
        return [escape(measured["measured"] or "")]
    role = "validation" if training.get("related") else "held-out"
    start = "" if measured["pck_before"] is None else f" (the starting model had {measured['pck_before']:.1f})"
    by_keypoint = [(name, f"{value:.1f}") for name, value in measured["pck_by_keypoint"].items()]
    return [
        f"In training, PCK@0.05 was {measured['pck_after']:.1f} on {training['held_out']}"
        f" {role} {escape(training['held_out_kind'])}{start}. {escape(measured['measured'])}",
        markdown_table(("Keypoint", "PCK@0.05"), by_keypoint),
    ]


def _entries(value: Any, label: str = "") -> Iterator[tuple[str, Any]]:
    """Nested JSON as the rows of a table."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value, 1))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _entries(item, f"{label} {key}".strip())
    elif isinstance(value, list):
        yield label, ", ".join(map(str, value))
    elif value is not None:
        yield label, round(value, 3) if isinstance(value, float) else value
