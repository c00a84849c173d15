import threading

import pytest

from kernelweave.threads import thread_map


@pytest.mark.parametrize("n_jobs", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 50])
def test_results_keep_the_order_of_the_items(n_jobs, count):
    assert thread_map(str, range(count), n_jobs) == [str(k) for k in range(count)]


def test_as_many_items_run_at_once_as_there_are_threads():
    together = threading.Barrier(3, timeout=60)
    assert sorted(thread_map(lambda _: together.wait(), range(3), 3)) == [0, 1, 2]


def test_the_earliest_item_s_error_is_raised_and_no_more_items_begin():
    begun, later_failed = [], threading.Event()

    def fail(k):
        begun.append(k)
        if k == 0:
            later_failed.wait(60)
        later_failed.set()
        raise IndexError(f"item {k}")

    with pytest.raises(IndexError, match="item 0"):
        thread_map(fail, range(100), 2)
    assert sorted(begun) == [0, 1]
