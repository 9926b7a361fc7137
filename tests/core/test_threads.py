"""A fit and an audit run on one BLAS thread, and leave the user's setting as it was."""

import pytest
import scipy.linalg  # noqa: F401 (so that its BLAS is among those that are set)
from threadpoolctl import threadpool_info, threadpool_limits

import deccal
from deccal.core.threads import one_blas_thread


def threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def two_threads():
    with threadpool_limits(2, user_api="blas"):
        if 2 not in threads():
            pytest.skip("this BLAS has no threads to set")
        yield


@pytest.mark.parametrize("job", [deccal.calibrate, deccal.audit])
def test_a_job_takes_one_thread_and_gives_the_others_back(job, rng):
    before = threads()
    seen = set()
    job(deccal.Point(rng.normal(size=200)), rng.normal(size=200), progress=lambda _: seen.update(threads()))
    assert seen == {1}
    assert threads() == before


def test_jobs_that_overlap_give_them_back_when_the_last_ends():
    before = threads()
    first, second = one_blas_thread(), one_blas_thread()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert threads() == {1}
    second.__exit__(None, None, None)
    assert threads() == before


def test_a_warning_from_within_still_points_at_the_caller():
    with pytest.warns(deccal.DeccalWarning, match="too few rows") as found:
        deccal.calibrate(deccal.Point([1]), [1])
    assert found[0].filename == __file__
