"""Jobs whose launcher does not fit their MPI, and ranks that fail before they train."""

import os
import subprocess
import sys

import pytest

from fastnn.training.launcher import check_launcher
from tests.training.test_team import MPIEXEC, launch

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
