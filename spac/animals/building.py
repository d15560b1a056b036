"""From a species record to an animal. Shaping a body is slow and dressing it is quick, so they are separate."""

from dataclasses import dataclass, replace

import numpy as np

from spac.animals.anchors import place_anchors
from spac.animals.appendages import eye_centres, hair_parts, head_parts, tail_parts
from spac.animals.coats import paint_coat
from spac.animals.frame import Frame, build_frame
from spac.animals.individuals import draw_individual
from spac.animals.masses import body_masses
from spac.animals.species import Species
from spac.animals.surface import Piece, wrap_skin
from spac.core.animal import Anchors, Animal
from spac.core.arrays import Array
from spac.core.meshes import vertex_normals


@dataclass(frozen=True, eq=False)
class Body:
    """A shape with no coat, in shoulder heights."""

    frame: Frame
    mesh: Piece
    normals: Array
    anchors: Anchors


def shape_body(species: Species, rng: np.random.Generator) -> Body:
    frame = build_frame(draw_individual(species, rng))
    masses = body_masses(frame)
    head = [mass for mass in masses if mass.joint == "head"]
    skin = wrap_skin(masses)
    mesh = Piece.join([skin, *head_parts(frame, head, rng), *tail_parts(frame, rng), *hair_parts(frame, skin, rng)])
    return Body(frame, mesh, vertex_normals(mesh.vertices, mesh.faces), place_anchors(frame, eye_centres(frame, head)))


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
    )


def build_animal(species: Species, rng: np.random.Generator) -> Animal:
    """One individual of a species."""
    return dress_body(shape_body(species, rng), rng)
