"""Starting each dispatch as soon as the scheduler has it ready, until nothing more can start."""

from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import count
from threading import Event

from gkgate.execute.attempts import Attempt, close_leftovers, next_number
from gkgate.execute.landing import job_of, see_through
from gkgate.execute.progress import WORKERS, tell_start
from gkgate.execute.site import Site
from gkgate.execute.work import Worker
from gkgate.run.schedule.scheduler import Steps
from gkgate.run.schedule.state import Dispatch

DEFAULT_JOBS = 8  # agents mostly wait for their model, so this does not follow the cores
_TICK_SECONDS = 0.1


class Driver:
    def __init__(self, site: Site, stop: Event) -> None:
        self.site, self.stop = site, stop
        self.jobs = site.execution.choice.jobs or site.run.plan["limits"].get("max_workers", DEFAULT_JOBS)
        self.at_work: dict[Future[None], Worker] = {}
        self._numbers = count(next_number(site.execution))

    def drive(self) -> Steps:
        """After a failure nothing more starts, but what is at work may finish, so that it is not wasted."""
        close_leftovers(self.site.execution)
        with ThreadPoolExecutor(2 * self.jobs) as pool:
            try:
                while not self.stop.is_set():
                    steps = self.site.run.steps()
                    self._withdraw(steps)
                    for dispatch in steps.ready:
                        if self._has_room(dispatch):
                            self._start(pool, dispatch)
                    if not self.at_work:
                        return steps
                    self._wait()
            finally:
                for worker in self.at_work.values():
                    worker.stop.set()
        return self.site.run.steps()

    def _withdraw(self, steps: Steps) -> None:
        wanted = {dispatch["id"] for dispatch in steps.running}
        for worker in self.at_work.values():
            if worker.dispatch["id"] not in wanted:
                with self.site.turn:  # or it has just landed
                    worker.stop.set()

    def _has_room(self, dispatch: Dispatch) -> bool:
        """gk's own steps do not wait for an agent's place. A job waits until its last dispatch is gone."""
        others = [worker.dispatch for worker in self.at_work.values()]
        alike = sum((each["kind"] in WORKERS) == (dispatch["kind"] in WORKERS) for each in others)
        return alike < self.jobs and all(job_of(each) != job_of(dispatch) for each in others)

    def _start(self, pool: ThreadPoolExecutor, dispatch: Dispatch) -> None:
        site = self.site
        site.run.start(dispatch)
        attempt = Attempt(site.execution, next(self._numbers), site.run.id, dispatch)
        attempt.note()
        tell_start(site.progress, dispatch)
        worker = Worker(site, dispatch, attempt)
        self.at_work[pool.submit(see_through, worker)] = worker

    def _wait(self) -> None:
        done = wait(self.at_work, _TICK_SECONDS, FIRST_COMPLETED).done
        for future in done:
            del self.at_work[future]
            if not self.stop.is_set():  # Ctrl-C also reaches git, which then fails
                future.result()
        for worker in () if done else self.at_work.values():
            worker.follow()
