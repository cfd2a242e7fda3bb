"""The settings that all libraries share, and the description that heads a report."""

import importlib.metadata
import importlib.util
import os
import platform
import re
import sys
from pathlib import Path

PACKAGES = (
    *("fastnn-cpu", "numpy", "tokenizers", "gensim", "torch", "transformers", "sentence-transformers"),
    *("onnxruntime", "openvino", "ctranslate2"),
)
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")
# Each of these, left over in a shell, would hold one library back.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "TOKENIZERS_PARALLELISM", "PYTHONDONTWRITEBYTECODE")
PRIVATE_AND_QUIET = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_VERBOSITY": "error",
    "TRANSFORMERS_VERBOSITY": "error",
}
# Without huge pages, PyTorch spends much of its time on the page faults of each large tensor.
HUGE_PAGES = {"THP_MEM_ALLOC_ENABLE": "1"}
AVX2_CAP = {
    "FASTNN_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "CT2_FORCE_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
    "OV_CPU_MAX_ISA": "AVX2",
}
FEATURES = ("asimd", "avx2", "avx512f", "avx512_vnni", "avx512_bf16", "amx_bf16")


def usable_cores():
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def configure(threads, isa):
    """Sets the environment that this process and its workers load libraries in."""
    if importlib.util.find_spec("openvino_telemetry"):
        sys.exit("openvino-telemetry would report on this run; remove it: pip uninstall openvino-telemetry")
    for name in HANDICAPS:
        os.environ.pop(name, None)
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)), **PRIVATE_AND_QUIET, **HUGE_PAGES)
    if isa:
        os.environ.update(AVX2_CAP)


def _kernel_field(file, name):
    path = Path("/proc", file)
    found = path.exists() and re.search(rf"^(?:{name})\s*:\s*(.*)$", path.read_text(), re.MULTILINE)
    return found[1] if found else ""


def processor():
    name = _kernel_field("cpuinfo", "model name") or platform.processor() or platform.machine()
    family = _kernel_field("cpuinfo", "cpu family")
    # Virtual machines often hide all of the name but the brand.
    return f"{name} (family {family}, model {_kernel_field('cpuinfo', 'model')})" if family else name


def features(isa=None):
    """The vector extensions that libraries may use, under the cap `isa` if there is one."""
    flags = _kernel_field("cpuinfo", "flags|Features").split()
    return [name for name in FEATURES if name in flags and isa in (None, name)]


def cap():
    """The `--isa` of this run, for a worker."""
    return os.environ.get("FASTNN_ISA")


def openvino_precision(isa):
    return "bf16" if has_bf16(isa) else "float32"


def has_bf16(isa):
    return "avx512_bf16" in features(isa)


def only_avx2(isa):
    return features(isa) == ["avx2"]


def peak_megabytes():
    """The most memory that this process has held; NaN outside Linux."""
    # getrusage would not do: a child's figure starts from its parent's.
    kibibytes = _kernel_field("self/status", "VmHWM").removesuffix("kB")
    return float(kibibytes or "nan") * 1024 / 1e6


def version(package):
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def describe(threads, isa):
    versions = ", ".join(f"{name} {number}" for name in PACKAGES if (number := version(name)))
    extensions = ", ".join(features(isa)) or platform.machine()
    return (
        f"- Processor: {processor()}, {threads} threads for every library\n"
        f"- Instruction set: {extensions}{' (capped)' if isa else ''}\n"
        f"- Versions: Python {platform.python_version()}, {versions}"
    )
