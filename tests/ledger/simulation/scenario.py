"""One run: a caller sends a request until it is done, an operator helps, and the invariants are checked.

The caller keeps to what the manual promises:

- A call with no key, from Python, is remembered only by its process. So a run has such calls or crashes, never both.
- After a crash between the last commit and the answer, only the same key is safe.
- The same holds if the answer to a job's commit was lost. And if the caller left at that moment, only the process
  that saw it leave knows so at once.
- A workflow that reported a failure halfway goes on under any key but a new one of the caller's own choosing.
- If two tries run at once and only one hears of the success, an identical call may be the other's repeat. So no new
  request follows then.
- After `Limits.doubt`, only the key is remembered.
"""

import asyncio
import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from surehand import Jobs, SkillError
from surehand.calling import call as calls
from surehand.calling.terms import Terms
from surehand.store.database import Database

from .programs import WAYS, WRITES, Program
from .runtime import EPOCH, IS_RELEASE, Killed, Loop, forget_memory
from .world import FAULTS, Process, World, attempt, faulty, new_store, retrying, watching

if not IS_RELEASE:
    from .as_code import CODE_WAYS

    WAYS |= CODE_WAYS

_MOST_TRIES_WITH_FAULTS = 6
_MOST_CALM_TRIES = 3  # Not counting those after which the operator had something to do.


class Violation(AssertionError):
    """A broken invariant, with the story of the run."""

    def __init__(self, invariant, detail):
        super().__init__(f"{invariant}: {detail}")
        self.invariant = invariant


@dataclass(eq=False)
class Attempt:
    """One try of the request. `result` stays None if it was cancelled, or its process died."""

    key: str | None
    is_transient: bool
    process: Process
    needs_store: bool = False
    task: asyncio.Task | None = None
    result: object = None


def simulate(seed):
    """Run one seed inside `simulated()`, and return its `Scenario`. A `Violation` has the story in its notes."""
    loop = Loop(seed)
    forget_memory()
    if not IS_RELEASE:
        calls._ids.reset()
    scenario = Scenario(loop, random.Random(seed))
    try:
        loop.run_until_complete(scenario.run())
    except Exception as error:
        error.add_note(f"Seed {seed}\n{scenario.story()}")
        raise
    finally:
        loop.run_until_complete(scenario.end())
        loop.close()
    return scenario


class Scenario:
    def __init__(self, loop, rng):
        self.loop, self.rng = loop, rng
        self.program = Program(rng)
        self.world = world = World(loop, rng, self.program)
        self.way = rng.choice([name for name, (_, can_run) in WAYS.items() if can_run(self.program)])
        self.is_served = not IS_RELEASE and rng.random() < 0.3
        self.is_local = rng.random() < 0.35  # One process, which never dies.
        world.middleware = [*rng.choice([[], [], [], [faulty], [retrying], [retrying, faulty]])]
        world.middleware += [watching] * any(node.kind == "graph" for node in self.program.nodes)
        world.faults = ["refusal", *rng.sample(FAULTS[:-1] if self.is_local else FAULTS, 3)]
        world.faults_left, world.chance = rng.randint(1, 5), rng.choice([0.05, 0.15, 0.3])
        self.moves = ["same", "same", "new"] + ["transient"] * (not IS_RELEASE)
        self.moves += ["none"] * (self.is_local or self.is_served)
        self.moves = rng.choice([self.moves, ["same", rng.choice(self.moves)]])
        self.processes = [Process(world, name) for name in ("a", "b")[: 1 if self.is_local else rng.randint(1, 2)]]
        self.everyone = list(self.processes)
        self.operator = new_store()
        self.attempts, self.granted = [], Counter()
        self.has_jobs = any(node.kind == "job" for node in self.program.nodes)
        self.taken, self.delivering = set(), 0
        self.ending = "done"
        self.have_all_heard = False
        self.witness = None  # A process that knows something of the caller which the store may not know yet.
        self._turns_to_fault = -1
        loop.on_turn = self._on_turn

    def story(self):
        names = [each.__name__ for each in self.world.middleware]
        lines = [f"{self.program.root}, {self.way}, served={self.is_served}, local={self.is_local}, {names}"]
        lines += [f"{at:9.3f} {who or '-'!s:4} {' '.join(map(str, words))}" for at, who, *words in self.world.log]
        return "\n".join(lines)

    async def run(self):
        answered = await self._send_until_done()
        self._end_faults()
        await self._finish_jobs()
        self._check_once(self.world.effects)
        if answered:
            await self._check_success(answered)
        self._check_advice()

    async def end(self):
        for each in self.everyone:
            each.is_dead = True
        self.loop.on_turn = lambda: None
        while not self.loop.is_idle:
            await asyncio.sleep(3600)
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()
        await asyncio.sleep(3600)

    def _end_faults(self):
        self.world.faults_left = 0
        for each in self.processes:
            each.cut_off_until = 0

    # The caller

    async def _send_until_done(self):
        """Returns the try that heard of the success, or None if the request rightly stays open."""
        world, rng = self.world, self.rng
        for _ in range(_MOST_TRIES_WITH_FAULTS):
            if not world.faults_left:
                break
            if answered := await self._try():
                return answered
            if not self.moves:
                return None
            await self._pause(rng.choice([0, 0, 0.05, 1.5, 6]))
            if not self.moves:
                return None
            if rng.random() < 0.7:
                self._operate()
            if rng.random() < 0.05 and all(each.key and each.key == self.attempts[0].key for each in self.attempts):
                self.moves = ["same"]
                await self._calm_down()
                await asyncio.sleep(1000)
        self._end_faults()
        idle = 0
        while idle < _MOST_CALM_TRIES:
            await self._calm_down()
            idle += not self._operate()
            if answered := await self._try():
                return answered
            error = self.attempts[-1].result.error  # No fault kept this try from the ledger.
            _check(not (world.effects and _may_retry(error)), "Safe advice", f"a request that acted was told {error}")
            _check(len(self.attempts) < 60, "Progress", "the request asks the operator for more and more")
        last = self.attempts[-1]
        _check(last.result.error.code == "outcome_unknown", "Progress", "the request never finishes")
        is_in_memory = self.is_local and any(each.key is None for each in self.attempts) and last.key is None
        _check(is_in_memory or self.operator.keys.unknown(), "One story", "the operator is not shown the doubt")
        self.ending = "unknown"
        return None

    async def _try(self):
        """Send the request once, or twice at a time under one key. Returns a try that succeeded."""
        world, rng = self.world, self.rng
        move = rng.choice(self.moves)
        key, is_transient = None if move == "none" else f"key {len(self.attempts)}", move == "transient"
        if move == "same" and self.attempts:
            key, is_transient = self.attempts[-1].key, self.attempts[-1].is_transient
        if world.faults_left and rng.random() < 0.6:
            self._turns_to_fault = rng.randrange(rng.choice([10, 40, 25 * len(self.program.nodes)]))
        tries = [self._start(key, is_transient)]
        if key and world.faults_left and rng.random() < 0.15:
            await asyncio.wait([tries[0].task], timeout=rng.choice([0, 0.02, 6]))
            if not tries[0].task.done() and not tries[0].process.is_dead:
                tries.append(self._start(key, is_transient))
        await asyncio.wait([each.task for each in tries])
        self._turns_to_fault = -1
        for each in tries:
            if not each.task.cancelled():
                each.task.result()  # A call never raises.
            error = each.result and each.result.error
            if error and error.code not in ("outcome_unknown", "in_progress") and not _may_retry(error):
                self._rule_out("new")
                if self.program.root.kind == "job" and error.code == "unavailable":
                    self._keep_to_the_key()
        self.have_all_heard = all(each.result and each.result.ok for each in tries)
        return next((each for each in tries if each.result and each.result.ok), None)

    def _start(self, key, is_transient=False):
        has_witness = self.witness in self.processes
        own = Attempt(key, is_transient, self.witness if has_witness else self.rng.choice(self.processes))
        # A served write with no key runs even if the store is down, and is then remembered only by its process.
        own.needs_store = key is None and not self.is_local and self.program.root.kind in WRITES
        self.attempts.append(own)
        variables = own.process.variables.copy()
        variables.run(attempt.set, own)
        own.task = self.loop.create_task(self._send(own), context=variables)
        return own

    async def _send(self, own):
        skills, name, arguments = WAYS[self.way][0](self.program, own.process.skills)
        options = {"key": own.key}
        if not IS_RELEASE:
            options["terms"] = Terms(served=self.is_served, transient_key=own.is_transient)
        self.world.note("SEND", own.key, "(transient)" * own.is_transient)
        send = Jobs(skills).submit if self.program.root.kind == "job" else skills.call
        with suppress(Killed):
            result = await send(name, arguments, **options)
        if not own.process.is_dead:
            own.result = result
            self.world.note("HEARD", result.call_id, _summary(result))

    def _rule_out(self, *moves):
        self.moves = [move for move in self.moves if move not in moves]

    def _keep_to_the_key(self):
        self._rule_out("new", "transient", "none")
        if self.attempts[-1].key is None:
            self.moves, self.ending = [], "unanswered with no key"

    def _on_turn(self):
        self._turns_to_fault -= 1
        world = self.world
        if self._turns_to_fault != -1 or not world.faults_left:
            return
        kinds = [kind for kind in ("cancel", "crash") if kind in world.faults]
        running = [each for each in self.attempts if not each.task.done()]
        if kinds and running:
            victim = self.rng.choice(running)
            if world.strike(self.rng.choice(kinds), victim.process) == "crash":
                self._crash(victim.process)
            elif self.program.root.kind == "job" or world.root_ends:
                self.witness = victim.process
            victim.task.cancel()
        elif "crash" in kinds and self.delivering:
            victim = self.rng.choice(self.processes)
            world.strike("crash", victim)
            self._crash(victim)

    def _crash(self, victim):
        victim.is_dead = True
        successor = Process(self.world, f"{victim.name}'")
        self.processes[self.processes.index(victim)] = successor
        self.everyone.append(successor)
        ends = [(True, 0)] if self.program.root.kind == "job" else self.world.root_ends
        for has_succeeded, commits in ends:
            if self.world.commits > commits:  # The end may have been recorded, as one that its caller heard.
                self._rule_out("new")
                if has_succeeded:
                    self._keep_to_the_key()

    # The operator, and the queue

    def _operate(self):
        """Approve what waits, and settle truthfully what has come to rest. Returns whether there was anything."""
        world, has_worked = self.world, False
        for request in self.operator.approvals.pending() if "pay" in self.processes[0].skills else ():
            self.operator.approvals.decide(request.id, approved=True)
            self.granted[request.arguments["tag"], request.arguments.get("id", 0)] += 1
            world.note("APPROVED", request.arguments)
            has_worked = True
        if world.busy or self.delivering or (not IS_RELEASE and self._is_serving()):
            return has_worked
        for call in self.operator.keys.unknown():
            found = world.handled.get(call.call_id)
            happened = found is not None and found.value is not None
            is_workflow = call.skill not in WRITES  # Its earlier tries may have acted.
            if happened or not (is_workflow or (found and found.has_acted)):  # What is half done stays unknown.
                with suppress(SkillError):
                    has_worked |= self.operator.keys.settle(
                        call.call_id, happened=happened, value=found and found.value
                    )
                    if happened and self.program.root.kind in WRITES:  # The next commit may be that of its replay.
                        world.root_ends.append((True, world.commits))
                    world.note("SETTLED", call.call_id, call.skill, happened)
        return has_worked

    def _is_serving(self):
        from surehand.calling.path import _serving

        return any(not task.done() for task in _serving)

    def _deliver(self):
        """Hand each turn of a job that is due to a worker, and again if that dies. Returns whether any is open."""
        if not self.has_jobs:
            return False
        from surehand.jobs.table import JobTable

        self.operator.part(JobTable).resume()
        with Database.transaction(self.world.database) as connection:
            turns = [turn for turn in connection.exec_driver_sql("SELECT * FROM queue") if turn not in self.taken]
        for turn in turns:
            if turn.due <= EPOCH + self.loop.now:

                def ended(is_over, turn=turn):
                    self.delivering -= 1
                    if not is_over:
                        self.taken.discard(turn)

                self.taken.add(turn)
                self.delivering += 1
                self.rng.choice(self.processes).take_job(turn.id, turn.turn, ended)
        return bool(turns)

    async def _pause(self, seconds):
        if self._deliver() and self.world.faults_left:
            self._turns_to_fault = self.rng.randrange(60)
        await asyncio.sleep(seconds)
        self._turns_to_fault = -1

    async def _calm_down(self):
        """Wait until nothing runs, and the leases of the dead have lapsed."""
        began = self.loop.now
        self._deliver()
        while True:
            await asyncio.sleep(6)
            if not self._deliver() and self.loop.is_idle:
                self.witness = None
                return
            _check(self.loop.now - began < 200, "Progress", "the work never comes to rest")

    async def _finish_jobs(self):
        if self.has_jobs or self.world.busy:
            await self._calm_down()
            while self.has_jobs and self._operate():
                await self._calm_down()

    # The invariants

    def _check_once(self, effects):
        repeated = Counter(effect.tag for effect in effects) - self.program.root.most_effects()
        _check(not repeated, "Once", f"{dict(repeated)} happened too often")
        unapproved = self.world.payments - self.granted
        _check(not unapproved, "Once", f"{dict(unapproved)} had no approval of its own")

    def _check_advice(self):
        for each in self.attempts:
            if each.result and each.result.error and _may_retry(each.result.error):
                has_acted = any(effect.attempt is each for effect in self.world.effects)
                _check(not has_acted, "Safe advice", f"a try that acted was told {each.result.error}")

    def _check_answer(self, result, effects):
        """A success names each effect of its request once, and no other."""
        receipts, excused = [], Counter()
        self._read({"job": result.value.id} if self.program.root.kind == "job" else result.value, receipts, excused)
        made = {effect.receipt: effect.tag for effect in effects}
        _check(len(set(receipts)) == len(receipts), "Not lost", "one effect was reported for two steps")
        _check(set(receipts) <= set(made), "Not lost", f"{set(receipts) - set(made)} is no effect of this request")
        unreported = Counter(tag for receipt, tag in made.items() if receipt not in receipts) - excused
        _check(not unreported, "Once", f"{dict(unreported)} happened besides what the request came to")
        _check(receipts or self.program.root.kind not in WRITES, "Not lost", "the write did not happen")

    def _read(self, told, receipts, excused):
        if isinstance(told, str):
            receipts.append(told)
        elif isinstance(told, dict) and "passed" in told:
            excused += self.program.nodes[told["passed"]].most_unreported()
        elif isinstance(told, dict) and "job" in told:
            self._read_job(told["job"], receipts, excused)
        elif isinstance(told, dict | list):
            for part in told.values() if isinstance(told, dict) else told:
                self._read(part, receipts, excused)

    def _read_job(self, id, receipts, excused):
        from surehand.jobs.table import JobTable

        job = self.operator.part(JobTable).get(id, None)
        _check(job is not None and job.has_ended, "Progress", f"job {id} never ends")
        if job.state == "done":
            self._read(job.result, receipts, excused)
        elif job.skill not in WRITES:
            excused += self.program.nodes[job.arguments["number"]].most_effects()
        elif job.state == "outcome_unknown":
            _check(job.skill == "bundle", "One story", f"job {id} is still unknown")
            excused[job.arguments["tag"]] += 2  # It may have been cut short after either of its writes.

    async def _check_success(self, answered):
        world, rng = self.world, self.rng
        first = list(world.effects)
        self._check_answer(answered.result, first)
        is_job = self.program.root.kind == "job"
        if answered.key and rng.random() < 0.5:
            await self._calm_down()
            again = self._start(answered.key, answered.is_transient)
            await again.task
            is_same = again.result.ok and (is_job or again.result.value_json == answered.result.value_json)
            is_same = is_same and (not is_job or again.result.value.id == answered.result.value.id)
            _check(is_same, "One story", "a repeat under the key got another answer")
        elif rng.random() < 0.4 and self.have_all_heard and not (self.has_jobs and self.operator.keys.unknown()):
            world.note("A NEW REQUEST")
            Program.request += 1
            if any("store" in kind or kind == "outage" for kind in world.struck):
                self.witness = answered.process  # The store may not know yet that the success was heard.
            earlier, self.attempts, self.moves = self.attempts, [], ["same"]
            second = await self._send_anew()
            await self._finish_jobs()
            self._check_once(world.effects[len(first) :])
            self._check_answer(second.result, world.effects[len(first) :])
            self.attempts, first = earlier, list(world.effects)
        await self._calm_down()
        _check(world.effects == first, "Once", "an effect came after the answer")
        _check(self.has_jobs or not self.operator.keys.unknown(), "One story", "a success is listed as unknown")

    async def _send_anew(self):
        """The same arguments under a new key, after a success that was heard."""
        for _ in range(30):
            own = self._start("another key")
            await own.task
            if own.result.ok:
                return own
            await self._calm_down()
            self._operate()
        raise Violation("Progress", "a new request never finishes")


def _may_retry(error):
    return error.retryable or getattr(error, "nothing_ran", False)


def _check(holds, invariant, detail):
    if not holds:
        raise Violation(invariant, detail)


def _summary(result):
    error = result.error
    if error is None:
        return result.value_json
    flags = [name for name in ("retryable", "nothing_ran") if getattr(error, name, False)]
    return f"{error.code} {flags} {error.message[:70]}"
