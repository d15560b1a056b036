"""`spac rig`: see how a glTF animal is read, and get a mapping file to correct."""

import argparse
from typing import Any

import spac


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a skinned .glb or .gltf file")
    parser.add_argument("--out", metavar="DIR", help="where the preview and mapping file go (default: beside FILE)")


def run(**options: Any) -> None:
    report = spac.rig(**options)
    mapping = report.mapping
    placed = [joint for joint, bone in mapping.bones.items() if not bone]
    print(f"{mapping.species}: {mapping.plan}, {mapping.height:g} m at the back")
    print(f"Joints placed by proportion: {', '.join(placed) or 'none'}")
    print(f"Preview: {report.preview_file}")
    print(f"Mapping: {report.mapping_file}")
