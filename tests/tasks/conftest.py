import pytest

from tests.tasks.samples import TASKS


@pytest.fixture(params=TASKS, ids=lambda task: task.name)
def task(request):
    return request.param


@pytest.fixture
def checkpoint(task, tmp_path):
    return task.checkpoint(tmp_path / "checkpoint")
