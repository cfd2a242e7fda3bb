"""Jobs whose launcher does not fit their MPI, and ranks that fail before they train."""

import os
import subprocess
import sys

import pytest

from fastnn.training.launcher import check_launcher, meeting
from tests.training.test_process_group import MPIEXEC, launch

needs_mpi = pytest.mark.skipif(MPIEXEC is None, reason="needs mpiexec, as from the mpich package")
TRAIN = "fastnn.Classifier.train([('a cat', 1), ('a dog', 2)], distributed=True, max_steps=1)"


@pytest.mark.parametrize(
    "variable",
    ["OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "WORLD_SIZE", "SLURM_STEP_NUM_TASKS"],
)
def test_processes_that_each_believe_they_are_alone_are_refused(monkeypatch, variable):
    monkeypatch.setenv(variable, "3")
    check_launcher(3, "MPICH")
    with pytest.raises(ValueError, match=rf"3 processes were started \({variable}\), but MPICH.*mpirun"):
        check_launcher(1, "MPICH")


@pytest.mark.parametrize("variables", [{"SLURM_NTASKS": "4"}, {"SLURM_STEP_NUM_TASKS": "4", "PMI_SIZE": "1"}])
def test_one_process_within_a_larger_allocation_may_train(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    check_launcher(1, "MPICH")


@needs_mpi
def test_train_refuses_another_mpis_launcher():
    done = subprocess.run(
        [sys.executable, "-c", f"import fastnn; {TRAIN}"],
        env=os.environ | {"OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_RANK": "1"},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 1 and "ValueError: 2 processes were started" in done.stderr


@needs_mpi
@pytest.mark.parametrize("first", ["", "from mpi4py import MPI"])
def test_an_error_before_train_ends_the_job(first):
    job = launch(
        "-c", f"import os, fastnn\n{first}\nif os.environ['PMI_RANK'] == '1': open('no such')\n{TRAIN}"
    )
    assert job.returncode != 0 and "FileNotFoundError" in job.stderr


@needs_mpi
def test_a_process_that_ends_well_leaves_the_others_running():
    job = launch("-c", "import os, time, fastnn; time.sleep(int(os.environ['PMI_RANK'])); print('done')")
    assert (job.returncode, job.stdout.count("done")) == (0, 2)


def second_rank(action, first="import fastnn"):
    return launch(
        "-c", f"import os, sys\n{first}\nif os.environ['PMI_RANK'] == '1': {action}\nimport fastnn\n{TRAIN}"
    )


@needs_mpi
@pytest.mark.parametrize(
    ("first", "status"),
    [("import fastnn", "3"), ("import fastnn", "'no data'"), ("import fastnn, mpi4py.MPI", "3")],
)
def test_a_failing_exit_before_train_ends_the_job_itself(first, status):
    job = second_rank(f"sys.exit({status})", first)
    assert job.returncode != 0 and "fastnn: error" not in job.stderr


@needs_mpi
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("action", ["import no_such_module", "sys.exit(0)"])
def test_a_rank_that_never_imports_fastnn_is_missed(action):
    job = second_rank(action, first="")
    assert job.returncode != 0 and "another rank exited before it reached train" in job.stderr


@needs_mpi
def test_the_wait_for_other_ranks_is_bounded(monkeypatch):
    monkeypatch.setenv("FASTNN_JOIN_TIMEOUT", "1")
    job = second_rank("import time; time.sleep(1000)")
    assert job.returncode != 0 and "within 1 seconds; if none has failed, set FASTNN_JOIN" in job.stderr


@needs_mpi
def test_a_late_rank_is_waited_for():
    job = second_rank("import time; time.sleep(6)", "import socket; socket.setdefaulttimeout(1)")
    assert job.returncode == 0, job.stderr


@pytest.mark.parametrize("seconds", ["soon", "0", "nan"])
def test_a_bad_timeout_is_refused(monkeypatch, seconds):
    monkeypatch.setenv("PMI_SIZE", "2")
    monkeypatch.setenv("FASTNN_JOIN_TIMEOUT", seconds)
    with pytest.raises(ValueError, match="FASTNN_JOIN_TIMEOUT must be a positive number"), meeting():
        pass


@needs_mpi
def test_an_exit_that_is_caught_or_good_leaves_the_others_running():
    job = launch(
        "-c",
        """
import os, sys, time, fastnn
try:
    sys.exit(2)
except SystemExit as error:
    assert error.code == 2
time.sleep(int(os.environ['PMI_RANK']))
print('done')
sys.exit(0)""",
    )
    assert (job.returncode, job.stdout.count("done")) == (0, 2)


@needs_mpi
@pytest.mark.parametrize(
    ("rest", "error"), [("no-such.tsv", "no-such.tsv"), ("good.tsv --epocs 1", "--epocs")]
)
def test_a_bad_command_on_one_rank_ends_the_job(tmp_path, monkeypatch, rest, error):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "good.tsv").write_text("text\tlabel\na cat\tpet\na bus\tvehicle\n")
    command = ["-m", "fastnn", "train", "classifier", "--distributed", "-o", "out"]
    job = launch(*command, "good.tsv", ":", "-n", 1, sys.executable, *command, *rest.split())
    assert job.returncode != 0 and error in job.stderr and not (tmp_path / "out").exists()
