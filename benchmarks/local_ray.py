"""A Ray of one's own that neither listens nor calls beyond loopback, for the benchmark and the tests."""

import logging
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock


@contextmanager
def local_ray(cpus):
    with tempfile.TemporaryDirectory(prefix="ray-") as folder:
        # Even with statistics off, Ray asks three clouds' metadata services which of them it runs on,
        # unless it finds a cluster's configuration in the home folder.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}\n")
        settings = {
            "HOME": folder,
            "RAY_USAGE_STATS_ENABLED": "0",
            # On Linux too, this binds to loopback, and sends no socket to look for a public address.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        with mock.patch.dict(os.environ, settings):
            import ray
            from ray._private import ray_constants

            ray_constants.ENABLE_RAY_CLUSTER = False  # in case Ray was imported before the setting
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=0,
                resources={"TPU": 0},  # one that it found would be looked up in Google's metadata
                include_dashboard=False,
                object_store_memory=200 * 2**20,
                logging_level=logging.ERROR,
                _temp_dir=folder,
            )
            try:
                ray.data.DataContext.get_current().enable_progress_bars = False
                logging.getLogger("ray.data").setLevel(logging.ERROR)
                yield ray
            finally:
                ray.shutdown()
