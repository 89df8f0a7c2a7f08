"""The workflow that each schedule starts. Temporal's sandbox loads this, so it imports little."""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ACTIVITY = "mdmem-tick"


@dataclass(frozen=True)
class Job:
    """All that enters a workflow's history, apart from the outcomes. None of it is secret."""

    url: str
    routine: str
    timetable: str
    """A digest of the repo's schedules, by which a worker notices that they have changed."""
    heartbeat: float
    """Seconds of silence after which a worker is taken for dead."""


@workflow.defn(name="mdmem-slot")
class Slot:
    @workflow.run
    async def run(self, job: Job) -> list[str]:
        outcomes: list[str] = await workflow.execute_activity(
            ACTIVITY,
            job,
            start_to_close_timeout=timedelta(days=2),
            heartbeat_timeout=timedelta(seconds=job.heartbeat),
            # Repeating a tick repeats no run, so this is only for a lost worker or remote.
            retry_policy=RetryPolicy(initial_interval=timedelta(seconds=5), maximum_attempts=10),
        )
        return outcomes
