"""What tasks are given."""

import pickle
import threading

from deccal.dask.tasks import Work


def test_work_travels_as_it_was_sent_whatever_a_task_has_done_to_it():
    work = Work.of({"factor": 2})
    work.value["cache"] = threading.Lock()
    assert "cache" in work.value
    assert pickle.loads(pickle.dumps(work)).value == {"factor": 2}
