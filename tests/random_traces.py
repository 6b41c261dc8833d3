"""Random traces, for tests that need routing but no model."""

import numpy as np

from routing_monitor.traces import Traces


def random_traces(lengths, layers=3, experts=8, k=1, *, seed=0, weights=True, dropped=0.1):
    """Uniform routing to k different experts. With `dropped=None` there is no kept flag."""
    rng = np.random.default_rng(seed)
    size = (int(sum(lengths)), layers, k)
    ids = rng.random((*size[:2], experts)).argsort(axis=2)[..., :k]
    return Traces(
        ids=ids.astype(np.min_scalar_type(experts - 1)),
        offsets=np.cumsum([0, *lengths]),
        experts=experts,
        names=np.array([f"r{number}" for number in range(len(lengths))], str),
        weights=rng.random(size, np.float32) if weights else None,
        kept=None if dropped is None else rng.random(size) >= dropped,
    )


def assert_same_traces(one, other):
    assert (one.shape, list(one.arrays)) == (other.shape, list(other.arrays))
    np.testing.assert_array_equal(one.offsets, other.offsets)
    np.testing.assert_array_equal(one.names, other.names)
    for name, array in one.arrays.items():
        np.testing.assert_array_equal(array, other.arrays[name], strict=True)
