import pytest

from evenmatch import kernel


@pytest.fixture
def kernel_in_use():
    if not kernel.is_in_use():
        pytest.skip("evenmatch runs without the kernel here")


@pytest.fixture
def both_ways(monkeypatch):
    """Runs a function with the kernel and without, and gives its result if the two are alike."""

    def run(function, *args):
        with_kernel = function(*args)
        with monkeypatch.context() as patch:
            patch.setattr(kernel, "enabled", False)
            without = function(*args)
        # As text, so that 1 differs from 1.0 and from True, and the order of a dict counts.
        if repr(with_kernel) != repr(without):
            assert with_kernel == without
            pytest.fail("the results are equal, but not of the same types or in the same order")
        return with_kernel

    return run
