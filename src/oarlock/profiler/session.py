"""`Profiler`: starts and ends recordings as its schedule says."""

from __future__ import annotations

import enum
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Self

from oarlock.backends import devices
from oarlock.foundation.errors import invalid, unmet_precondition, unsupported, wrong_type
from oarlock.foundation.structures import listed
from oarlock.profiler import instruments
from oarlock.profiler.chrome_trace import write_trace
from oarlock.profiler.exporting import DEFAULT_FOLDER, PROTOBUF, new_trace_path
from oarlock.profiler.recording import Recording
from oarlock.profiler.schedules import ProfilerState, Scheduler, as_scheduler
from oarlock.profiler.step_timer import StepTimer
from oarlock.profiler.tables import NANOSECONDS, VIEWS_LEFT_OUT, SortedKeys, Summary, SummaryView

_RECORDING_STATES = (ProfilerState.RECORD, ProfilerState.RECORD_AND_RETURN)


class ProfilerTarget(enum.Enum):
    """A kind of device. The ops of the CPU and of the GPU are timed alike, in one table."""

    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM_DEVICE = 3


class Profiler:
    """Times the ops and kernels of the steps that `scheduler` chooses, or of all steps.

    `on_trace_ready` is called after each run of recorded steps. By default it writes a trace into
    `profiler_log`. With `timer_only`, nothing is recorded but what `step_info` reports.
    """

    def __init__(
        self,
        *,
        targets: Iterable[ProfilerTarget] | None = None,
        scheduler: Scheduler | tuple[int, int] | None = None,
        on_trace_ready: Callable[[Profiler], None] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        timer_only: bool = False,
        emit_nvtx: bool = False,
        custom_device_types: Sequence[str] = [],
        with_flops: bool = False,
    ) -> None:
        if emit_nvtx or custom_device_types:
            raise unsupported("Profiler", "'emit_nvtx'" if emit_nvtx else "'custom_device_types'")
        if on_trace_ready is not None and not callable(on_trace_ready):
            raise wrong_type("Profiler", "a function for 'on_trace_ready'", repr(on_trace_ready))
        has_gpu = devices.gpu_is_started()
        self.targets = {ProfilerTarget.CPU, *[ProfilerTarget.GPU] * has_gpu}
        for target in targets or ():
            if not isinstance(target, ProfilerTarget):
                raise wrong_type("Profiler", "ProfilerTargets for 'targets'", repr(target))
            if target not in self.targets:
                used = "the CPU and the GPU are" if has_gpu else "the CPU is"
                warnings.warn(f"Profiler: only {used} profiled, not {target}", stacklevel=2)
        self.scheduler = as_scheduler(scheduler)
        self.on_trace_ready = on_trace_ready or _export_to_default_folder
        self.record_shapes, self.profile_memory = record_shapes, profile_memory
        self.timer_only, self.with_flops = timer_only, with_flops
        self.step_num = 0
        self.previous_state, self.current_state = ProfilerState.CLOSED, self._scheduled(0)
        self._timer = StepTimer()
        self._step_start: int | None = None
        self._open: Recording | None = None
        self._finished: Recording | None = None

    def start(self) -> None:
        """Begin the first step."""
        if self._step_start is not None:
            raise unmet_precondition("Profiler.start", "a stopped profiler", "a running one")
        instruments.count_timers(1)
        self._begin_step()

    def stop(self) -> None:
        """End the last step, and hand over what is being recorded."""
        if self._step_start is not None:
            self._end_step(self._step_start)
            self._step_start = None
            instruments.count_timers(-1)
            self._hand_over()

    def step(self, num_samples: int | None = None) -> None:
        """End a step, which took in `num_samples` samples, and begin the next."""
        if self._step_start is None:
            raise unmet_precondition("Profiler.step", "a started profiler", "a stopped one")
        self._timer.step(num_samples)
        self._end_step(self._step_start)
        state = self._scheduled(self.step_num + 1)
        self.step_num += 1
        self.previous_state, self.current_state = self.current_state, state
        if self.previous_state is ProfilerState.RECORD_AND_RETURN or state not in _RECORDING_STATES:
            self._hand_over()
        self._begin_step()

    def step_info(self, unit: str | None = None) -> str:
        """The mean wait for data, time and throughput of the steps since the last call."""
        return self._timer.report("samples" if unit is None else unit)

    def export(self, path: str = "", format: str = "json") -> None:
        """Write the last finished recording as a Chrome trace; by default into `profiler_log`."""
        if format == "pb":
            raise unsupported("Profiler.export", PROTOBUF)
        if format != "json":
            raise invalid("Profiler.export", "the format 'json'", repr(format))
        if (recording := self._result("export")) is not None:
            write_trace(recording, path or new_trace_path(DEFAULT_FOLDER))

    def summary(
        self,
        sorted_by: SortedKeys = SortedKeys.CPUTotal,
        op_detail: bool = True,
        thread_sep: bool = False,
        time_unit: str = "ms",
        views: SummaryView | list[SummaryView] | None = None,
    ) -> None:
        """Print the last finished recording. `op_detail` lists each op's kernels under it."""
        op = "Profiler.summary"
        if not isinstance(sorted_by, SortedKeys):
            raise wrong_type(op, "one of SortedKeys for 'sorted_by'", repr(sorted_by))
        if time_unit not in NANOSECONDS:
            raise invalid(op, f"a time unit among {', '.join(NANOSECONDS)}", repr(time_unit))
        chosen = listed(views)
        for view in chosen:
            if not isinstance(view, SummaryView):
                raise wrong_type(op, "SummaryViews for 'views'", repr(view))
            if view in VIEWS_LEFT_OUT:
                raise unsupported(op, f"{view} (its ops are in OperatorView)")
        if (recording := self._result("summary")) is not None:
            layout = sorted_by, bool(op_detail), bool(thread_sep), time_unit, bool(self.with_flops)
            print(Summary(recording, *layout).text(chosen or list(SummaryView)))

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def _scheduled(self, step: int) -> ProfilerState:
        state = self.scheduler(step)
        if not isinstance(state, ProfilerState):
            raise wrong_type("Profiler", "a scheduler that returns a ProfilerState", repr(state))
        return state

    def _begin_step(self) -> None:
        if self.current_state in _RECORDING_STATES and self._open is None and not self.timer_only:
            self._open = Recording(
                with_shapes=bool(self.record_shapes), with_memory=self.profile_memory
            )
            instruments.begin_recording(self._open)
        self._timer.restart()
        self._step_start = time.perf_counter_ns()

    def _end_step(self, start: int) -> None:
        if self._open is not None:
            instruments.note_step(self._open, f"ProfileStep#{self.step_num}", start)

    def _hand_over(self) -> None:
        if self._open is not None:
            instruments.end_recording(self._open)
            self._open, self._finished = None, self._open
            self.on_trace_ready(self)

    def _result(self, method: str) -> Recording | None:
        if self._finished is None and not self.timer_only:
            warnings.warn(f"Profiler.{method}: no recording has finished yet", stacklevel=3)
        return self._finished


def _export_to_default_folder(profiler: Profiler) -> None:
    profiler.export()
