from fastnn.backend._baseline import *  # noqa: F403
