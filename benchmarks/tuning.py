"""Finds each peer's best settings on this machine, so that none is timed at a poor default."""

from benchmarks import cache, machine

BATCH_SIZES = {"batch_size": (2, 4, 8, 16, 32, 64, 128)}
TOKEN_BUDGETS = (128, 256, 512, 1024, 2048, 4096)
# A smaller gain than this is noise.
WORTHWHILE = 0.98


def middle(axes):
    return {name: values[(len(values) - 1) // 2] for name, values in axes.items()}


def _climb(seconds, axes):
    """From the middle of each axis, steps along one after another for as long as that is faster."""
    best = middle(axes)
    least = seconds(best)
    for name, values in axes.items():
        origin = values.index(best[name])
        for direction in (values[origin + 1 :], values[:origin][::-1]):
            for value in direction:
                trial = best | {name: value}
                if (duration := seconds(trial)) > WORTHWHILE * least:
                    break
                best, least = trial, duration
            if best[name] != values[origin]:
                break
    return best


def best_setting(worker, items, axes, key, options, times=1):
    """The keywords, from {keyword: values}, with which `worker.call(items, **keywords)` is fastest."""
    if not axes:
        return {}

    def seconds(setting):  # The first call warms up.
        return min(worker.call(items, times=times, **setting).seconds for _ in range(2))

    key = (key, axes, len(items), machine.describe(options.threads, options.isa))
    if options.fresh or cache.recall("settings", key) is None:
        cache.remember("settings", key, _climb(seconds, axes))
    return cache.recall("settings", key)


def describe(setting):
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in setting.items())
