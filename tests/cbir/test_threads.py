import numpy  # noqa: F401 (it loads the library that is limited)
from threadpoolctl import threadpool_info, threadpool_limits

from cbir.threads import one_thread


def fewest_threads():
    return min((pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"), default=None)


def test_the_users_setting_returns_whichever_holder_leaves_last():
    with threadpool_limits(2, "blas"):
        before, first, second = fewest_threads(), one_thread(), one_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert fewest_threads() == (before and 1)
        second.__exit__(None, None, None)
        assert fewest_threads() == before
