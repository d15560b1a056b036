"""A dataset's card."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from spac.core.errors import SpacError
from spac.core.markdown import code_block, escape, markdown_table
from spac.formats.cards import CITATION, Terms, card, skeleton_section
from spac.formats.parquet.manifest import PREVIEW, Contents, Manifest, species_and_split

_LABELS = """## Columns

| Column | Holds |
|---|---|
| `image` | the picture, with no metadata |
| `species`, `boxes` | for each animal: its species, and its left, top, width and height in pixels |
| `keypoints` | for each animal and keypoint: x and y in pixels from the top left corner; NaN where unlabelled |
| `visibility` | for each animal and keypoint: 0 unlabelled, 1 hidden, 2 visible |
| `scores` | for each animal and keypoint, where a model placed the points |
| `index`, `name`, `split`, `width`, `height` | the picture's place in the dataset, its name and its size |
| `id`, `animal_ids`, `track_ids`, `category_ids` | the ids that the labels came with, as JSON |"""

_LAYERS = """
| `mask` | n + 1 where animal n is seen, 0 elsewhere |
| `depth`, `depth_unit` | a 16-bit picture of the animals' depth; multiply by the unit for metres |
| `background` | the scene without its animals |
| `keypoints_3d`, `intrinsics`, `world_to_camera` | metres in camera space (x right, y down, z ahead), and the camera |
| `poses` | for each animal and joint: degrees of flexion, roll and yaw |
| `origin` | JSON: how the picture was made |"""


_NO_TERMS = Terms()


# `datasets` would otherwise find the shards by itself, and load a part as if it were the whole.
UNFINISHED_CARD = card(
    {"configs": [{"config_name": "default", "data_files": "UNFINISHED-run-the-same-command-again.parquet"}]},
    ["This dataset is unfinished. Run the command that began it again."],
)


def dataset_card(
    manifest: Manifest,
    repo_id: str | None = None,
    terms: Terms = _NO_TERMS,
    *,
    preview: bool = False,
    challenge: Sequence[str] = (),
) -> str:
    """The card of a finished dataset: for the Hub if `repo_id` is given, else for its own folder."""
    if (contents := manifest.contents) is None:
        raise SpacError("An unfinished dataset has no card.")
    pictures, animals = Counter[tuple[str, str]](), Counter[str]()
    for name, shard in sorted(contents.shards.items()):
        if shard["rows"]:
            pictures[species_and_split(name)] += shard["rows"]
            animals[species_and_split(name)[0]] += shard["animals"]
    splits = sorted({split for _, split in pictures}, key=lambda split: (split != "train", split))
    title = repo_id.split("/")[-1] if repo_id else "Animal keypoints"
    rendered = bool(manifest.settings)
    header = {
        "pretty_name": title,
        "license": terms.license or ("apache-2.0" if rendered and not _borrowed(manifest) else "other"),
        "task_categories": ["keypoint-detection"],
        "tags": ["spac", "animal-pose", *(["synthetic"] if manifest.synthetic else [])],
        "configs": [
            _config(
                "default",
                {split: [kind for kind in animals if (kind, split) in pictures] for split in splits},
                contents,
            ),
            *(
                _config(kind, {split: [kind] for split in splits if (kind, split) in pictures}, contents)
                for kind in animals
            ),
        ],
    }
    counts = [(kind, *(pictures[kind, split] for split in splits), animals[kind]) for kind in animals]
    return card(
        header,
        [
            f"# {escape(title)}",
            f"{contents.rows:,} {'synthetic pictures' if manifest.synthetic else 'photos'} of animals,"
            f" labelled with {len(manifest.skeleton)} keypoints and written by SPAC.",
            "Parts of the author's own photos stand behind the animals." if manifest.shows_photos else "",
            f"![Pictures with their skeletons]({PREVIEW})" if preview else "",
            "## Contents\n\n"
            + markdown_table(("Species", *(f"Pictures in {split}" for split in splits), "Animals"), counts),
            _loading(repo_id, next(iter(animals)), splits[0]),
            _LABELS + (_LAYERS if rendered else ""),
            _challenge(challenge) if challenge else "",
            skeleton_section(manifest.skeleton),
            "## How it was made\n\n" + code_block("sh", manifest.commands) if manifest.commands else "",
            _ranges(manifest),
            _guard_rates(contents),
            _licences(manifest, terms),
            CITATION if manifest.synthetic else "",
        ],
    )


def clips_card(manifest: Manifest) -> str:
    """The README of a folder of rendered videos."""
    sections = [
        "# Animal clips",
        "Synthetic videos of moving animals, written by SPAC. `NAME.json` has the keypoints, boxes and track numbers of"
        " `NAME.mp4` as COCO, and `NAME.csv` has its true footfalls in seconds.",
        "## How it was made\n\n" + code_block("sh", manifest.commands),
        _ranges(manifest),
        _licences(manifest, _NO_TERMS),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _config(name: str, species_by_split: Mapping[str, Sequence[str]], contents: Contents) -> dict[str, Any]:
    return {
        "config_name": name,
        # `datasets` caches a folder by its name and this text, so new contents must change it.
        "description": f"Contents {contents.digest}",
        "data_files": [
            {"split": split, "path": [f"data/{kind}/{split}-*.parquet" for kind in species]}
            for split, species in species_by_split.items()
        ],
    }


def _loading(repo_id: str | None, species: str, split: str) -> str:
    in_this_folder = ["import os", "", "source = os.getcwd()  # the path of this folder"]
    lines = [
        "from datasets import load_dataset",
        *(["", f"source = {repo_id!r}"] if repo_id else in_this_folder),
        "everything = load_dataset(source)",
        f"one_species = load_dataset(source, {species!r}, split={split!r}, streaming=True)",
        "row = next(iter(one_species))",
        "print(row['image'].size, row['keypoints'][0:1])",
    ]
    training = shlex.join(["spac", "train", repo_id or ".", "--out", "runs/model"])
    return f"## Loading\n\n{code_block('python', lines)}\n\nTo train on it:\n\n{code_block('sh', [training])}"


def _ranges(manifest: Manifest) -> str:
    rows = []
    for name, value in manifest.settings.get("scene", {}).get("overrides", {}).items():
        values = value if isinstance(value, list) else [value]
        rows.append((name, (", " if isinstance(values[0], str) else " to ").join(map(str, values))))
    units = "Angles are degrees and distances metres; fill, cover and night are shares. All else has its usual spread."
    return f"## Camera and scene\n\n{units}\n\n{markdown_table(('Setting', 'Range'), rows)}" if rows else ""


def _guard_rates(contents: Contents) -> str:
    if not (contents.guarded or contents.repainted or contents.dropped):
        return ""
    planned = contents.rows + contents.dropped
    outcomes = {
        "Kept at the first painting": contents.rows - contents.repainted,
        "Kept after repainting": contents.repainted,
        "Dropped": contents.dropped,
    }
    rows = [(outcome, count, f"{count / planned:.1%}") for outcome, count in outcomes.items()]
    checked = f"The label guard compared {contents.guarded:,} of the {contents.rows:,} kept pictures with their labels."
    return f"## Label guard\n\n{checked}\n\n" + markdown_table(("Outcome", "Pictures", "Share"), rows)


def _borrowed(manifest: Manifest) -> list[tuple[str, str]]:
    """What went into the pictures that is not SPAC's own, with its terms."""
    scene, style = (manifest.settings.get(part, {}) for part in ("scene", "style"))
    own_files = {"animals": "3D animals", "backgrounds": "Background photos", "prior": "Pose prior"}
    supplied = [(what, "as given by the dataset's author") for key, what in own_files.items() if scene.get(key)]
    return supplied + [(model["name"], model["licence"]) for model in style.get("models", [])]


def _licences(manifest: Manifest, terms: Terms) -> str:
    if not manifest.settings:
        sources = "The pictures and labels keep the terms and the credit of their source."
    elif borrowed := _borrowed(manifest):
        sources = "These went into the pictures, and their terms apply.\n\n" + markdown_table(
            ("Source", "Licence"), borrowed
        )
    else:
        sources = "The bodies, poses and backgrounds are SPAC's own, under Apache-2.0."
    return "\n\n".join(["## Licences", *terms.sentences(), sources])


def _challenge(files: Sequence[str]) -> str:
    return (
        f"## OpenMonkeyChallenge labels\n\n{' and '.join(f'`{name}`' for name in files)} hold the same labels in the"
        " challenge's JSON, where `file` is the `name` column. This writes them with their pictures:\n\n"
        + code_block("sh", ["spac convert DATASET_ID --to openmonkey --out monkeys"])
    )
