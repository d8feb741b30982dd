"""Measures how well embeddings identify the hidden context. The method never sees the result."""

import numpy as np


def compute_embedding_quality(
    vectors: np.ndarray, envs: np.ndarray, contexts: np.ndarray
) -> dict[str, float]:
    """Fit on every second vector of each environment, and evaluate on the others.

    Args:
        vectors: Shape `(n_vectors, embedding_dim)`.
        envs: The environment index of each vector. Shape `(n_vectors,)`.
        contexts: The context of each environment. Shape `(n_envs, context_dim)`.

    Returns:
        `identification`, the accuracy of a nearest-centroid classifier of the environment, and
            `context_r2`, the R² of a linear regression of the context. Empty for too few vectors.
    """
    order = np.argsort(envs, kind="stable")
    train, test = order[::2], order[1::2]
    classes = np.unique(envs[train])
    if len(classes) < 2 or len(test) < 2:
        return {}
    means = np.array([vectors[train][envs[train] == env].mean(axis=0) for env in classes])
    predicted = classes[(np.square(means).sum(axis=1) - 2 * vectors[test] @ means.T).argmin(axis=1)]
    inputs, targets = np.column_stack([vectors, np.ones(len(vectors))]), contexts[envs]
    weights = np.linalg.lstsq(inputs[train], targets[train])[0]
    error = np.square(inputs[test] @ weights - targets[test]).mean(axis=0).sum()
    return {
        "identification": float((predicted == envs[test]).mean()),
        "context_r2": float(1 - error / targets.var(axis=0).sum()),
    }
