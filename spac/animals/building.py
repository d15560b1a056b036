"""From a species record to an animal. Shaping a body is slow and dressing it is quick, so they are separate."""

from dataclasses import dataclass, replace

import numpy as np

from spac.animals.anchors import place_anchors
from spac.animals.appendages import hair_parts, head_parts, tail_parts
from spac.animals.coats import paint_coat
from spac.animals.frame import Frame, build_frame
from spac.animals.individuals import draw_individual
from spac.animals.masses import Mass, body_masses
from spac.animals.species import Species
from spac.animals.surface import Piece, surface_along, wrap_skin
from spac.core.animal import Anchors, Animal
from spac.core.arrays import Array
from spac.core.meshes import vertex_normals
from spac.core.pose import TAIL


@dataclass(frozen=True, eq=False)
class Body:
    """A shape with no coat, in shoulder heights."""

    frame: Frame
    mesh: Piece
    normals: Array
    anchors: Anchors


def shape_body(species: Species, rng: np.random.Generator) -> Body:
    return _shape_exactly(draw_individual(species, rng), rng)


def _shape_exactly(species: Species, rng: np.random.Generator) -> Body:
    """The body with the record's own proportions."""
    frame = build_frame(species)
    masses = body_masses(frame)
    frame = _root_tail(frame, masses)
    head = [mass for mass in masses if mass.joint == "head"]
    skin = wrap_skin(masses)
    mesh = Piece.join([skin, *head_parts(frame, head, rng), *tail_parts(frame, rng), *hair_parts(frame, skin, rng)])
    return Body(frame, mesh, vertex_normals(mesh.vertices, mesh.faces), place_anchors(frame, masses))


def _root_tail(frame: Frame, masses: list[Mass]) -> Frame:
    """Slide the tail out to just under the skin, wherever the rump's masses have put that."""
    inward = np.array([0.1, -0.04, 0])
    root = surface_along(masses, frame.points["tail_base"] + inward, -inward) + 0.15 * inward
    moved = {name: frame.points[name] + root - frame.points["tail_base"] for name in (*TAIL, "tail_tip")}
    return replace(frame, points=frame.points | moved)


def dress_body(body: Body, rng: np.random.Generator) -> Animal:
    """An animal with its own coat, and a little longer or broader than others of the same body."""
    species, mesh, anchors = body.frame.species, body.mesh, body.anchors
    scale = (species.height * np.exp(rng.normal(0, (0.03, 0.02, 0.05)))).astype(np.float32)
    return Animal(
        species=species.name,
        plan=species.plan,
        vertices=mesh.vertices * scale,
        faces=mesh.faces,
        joints=body.frame.joints * scale,
        weights=mesh.weights,
        coat=paint_coat(body.frame, mesh, body.normals, rng),
        anchors=replace(anchors, points=anchors.points * scale, reach=anchors.reach * species.height),
        neck_mobility=species.neck.mobility,
        closed=True,
    )


def build_animal(species: Species, rng: np.random.Generator) -> Animal:
    """One individual of a species."""
    return dress_body(shape_body(species, rng), rng)


def typical_animal(kind: Species | Animal) -> Animal:
    """An adult with the record's own proportions. An imported animal has only one form."""
    rng = np.random.default_rng(0)
    return kind if isinstance(kind, Animal) else dress_body(_shape_exactly(kind, rng), rng)
