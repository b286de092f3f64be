"""Where a program's time goes: tables by op and by kernel, and traces for Perfetto."""

from oarlock.profiler.events import RecordEvent, TracerEventType
from oarlock.profiler.exporting import export_chrome_tracing, export_protobuf, load_profiler_result
from oarlock.profiler.schedules import ProfilerState, make_scheduler
from oarlock.profiler.session import Profiler, ProfilerTarget
from oarlock.profiler.tables import SortedKeys, SummaryView

__all__ = [
    "Profiler",
    "ProfilerState",
    "ProfilerTarget",
    "RecordEvent",
    "SortedKeys",
    "SummaryView",
    "TracerEventType",
    "export_chrome_tracing",
    "export_protobuf",
    "load_profiler_result",
    "make_scheduler",
]
