"""What tells a skill from its neighbours: a small ridge regression of its examples against the nearest of theirs."""

from collections.abc import Sequence

import numpy as np

from surehand.routing.postings import Postings, Vector

_TELLING_TERMS = 100
_RIVALS = 10
_COUNTEREXAMPLES = 40
_RIDGE = 0.3
_NEGLIGIBLE = 0.01


def contrast(skill: int, profile: Vector, samples: Sequence[Sequence[Vector]], postings: Postings) -> Vector:
    """Weights that give about 1 for the skill's own samples and 0 for its rivals'. Each costs about a millisecond."""
    telling = np.argsort(-profile.weights)[:_TELLING_TERMS]
    near = postings.times(Vector(profile.terms[telling], profile.weights[telling]))
    nearest = np.argpartition(-near, min(_RIVALS, len(near) - 1))[: _RIVALS + 1]
    own = len(samples[skill])
    rows = [*samples[skill], *(sample for rival in nearest if rival != skill for sample in samples[rival])]
    terms, columns = np.unique(np.concatenate([row.terms for row in rows]), return_inverse=True)
    matrix = np.zeros((len(rows), len(terms)), np.float32)
    lines = np.arange(len(rows)).repeat([len(row.terms) for row in rows])
    matrix[lines, columns] = np.concatenate([row.weights for row in rows])
    others = matrix[own:][np.argsort(-(matrix[own:] @ matrix[:own].sum(axis=0)))[:_COUNTEREXAMPLES]]
    matrix = np.vstack([matrix[:own], others])
    wanted = np.arange(len(matrix)) < own
    weights = np.linalg.solve(matrix @ matrix.T + _RIDGE * np.eye(len(matrix)), wanted) @ matrix
    kept = abs(weights) > _NEGLIGIBLE
    return Vector(terms[kept], weights[kept])
