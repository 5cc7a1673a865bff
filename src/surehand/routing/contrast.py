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
    # With `@`, BLAS would share these small products among threads, which costs many times more than the work.
    likeness = np.einsum("ij,j", matrix[own:], matrix[:own].sum(axis=0))
    matrix = np.vstack([matrix[:own], matrix[own:][np.argsort(-likeness)[:_COUNTEREXAMPLES]]])
    shared = np.ascontiguousarray(matrix[:, (matrix != 0).sum(axis=0) > 1])  # Only these terms join two samples.
    products = np.einsum("ik,jk", shared, shared)
    np.fill_diagonal(products, np.einsum("ij,ij->i", matrix, matrix) + _RIDGE)
    wanted = (np.arange(len(matrix)) < own).astype(np.float32)
    weights = np.einsum("i,ij", np.linalg.solve(products, wanted), matrix)
    kept = abs(weights) > _NEGLIGIBLE
    return Vector(terms[kept], weights[kept])
