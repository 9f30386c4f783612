"""Votes, amendments, delegation, expiry, policy changes and restarts in any order never give an unapproved write.

The judge is a model that knows only what the test did and what the API said, never the gateway's tables.
"""

import asyncio
import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from nodgate_engine.operations import send
from tests.support.flows import flow, post
from tests.support.rig import FINAL, Rig

HOUR = 3600
VALID_FOR = 2 * HOUR
SOURCE = flow(
    "- {name: review, type: waitForApproval, timeout: 6h, with: {editable: [amount]}}",
    post("pay", '{amount: "${{ inputs.amount }}"}'),
    top="inputs: [{name: amount, type: number}]",
)
people = st.sampled_from(["ann", "bob", "cat", "lina"])
policies = st.sampled_from([(["ann", "bob"], 1), (["ann", "bob", "cat"], 1), (["ann", "bob", "cat"], 2)])
seen = Counter()


class Approvals(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.runner, self.folder = asyncio.Runner(), tempfile.TemporaryDirectory()
        self.do = self.runner.run
        self.rig = self.do(Rig(Path(self.folder.name), "sqlite:///nodgate.db").__aenter__())
        self.rig.write_config(slack=None, wecom=None)
        self.votes = defaultdict(list)
        self.lent = {}
        self.judged = 0

    def teardown(self):
        self.do(self.rig.__aexit__())
        self.runner.close()
        self.folder.cleanup()

    @initialize(policy=policies, paused=st.booleans())
    def begin(self, policy, paused):
        self.change_policy(policy)
        self.pause(paused)
        self.new_run("lina")

    def new_run(self, requester):
        self.run = self.do(self.rig.run(amount=1, extra={"on_behalf_of": requester}))
        self.requesters, self.writes_of_run = {requester}, 0

    @rule(
        voters=st.lists(people, min_size=1, max_size=3),
        approved=st.sampled_from([True] * 7 + [False]),
        old=st.booleans(),
    )
    def vote(self, voters, approved, old):
        for voter in voters:
            request = self.do(self.rig.execution(self.run))["requests"][0 if old else -1 :][:1]
            for each in request:
                if (
                    self.do(self.rig.resume(self.run, voter, extra={"requestId": each["id"]}, approved=approved)).status
                    == 200
                ):
                    self.votes[each["fingerprint"]].append((voter, approved, self.policy, self.rig.clock()))

    @rule(editor=people | st.just("agent"), amount=st.integers(2, 4))
    def amend(self, editor, amount):
        path = f"/api/workflows/executions/{self.run}/amend"
        if self.do(self.rig.call("POST", path, {"inputs": {"amount": amount}}, key=editor)).status == 200:
            self.requesters.add(editor)
            seen["amended"] += 1

    @rule(grantor=people, delegate=people, hours=st.sampled_from([1, 5]))
    def delegate(self, grantor, delegate, hours):
        terms = {"delegate": delegate, "for": f"{hours}h"}
        if self.do(self.rig.call("POST", "/api/delegations", terms, key=grantor)).status == 201:
            self.lent[grantor, delegate] = max(self.lent.get((grantor, delegate), 0), self.rig.clock() + hours * HOUR)

    @rule(hours=st.sampled_from([0.4, 1.3, 2.9, 7]))
    def pass_time(self, hours):
        self.do(self.rig.pass_time(hours * HOUR))

    @rule(policy=policies)
    def change_policy(self, policy):
        """Also a plain restart, whenever the policy drawn is the one in force."""
        self.policy = policy
        default = {"approvers": policy[0], "quorum": policy[1], "valid_for": "2h", "notify": []}
        self.do(self.rig.start(SOURCE, policies={"default": default}))

    @rule(on=st.booleans())
    def pause(self, on):
        self.do(self.rig.engine.store.write(lambda tx: (send.pause_writes if on else send.resume_writes)(tx, None, "")))

    @invariant()
    def every_write_has_a_valid_approval_of_its_fingerprint(self):
        execution = self.do(self.rig.settled(self.run))
        for write in self.rig.other.writes[self.judged :]:
            self.judge(write, execution["requests"][-1])
            self.judged, self.writes_of_run = self.judged + 1, self.writes_of_run + 1
            seen["written"] += 1
        assert self.writes_of_run == (execution["outcome"] == "succeeded")
        seen["withheld"] += any(operation["status"] == "withheld" for operation in execution["operations"])
        seen[execution["outcome"]] += 1
        if execution["status"] in FINAL:
            self.new_run(["lina", "ann"][self.judged % 2])

    def judge(self, write, request):
        assert write.json == json.loads(request["actions"][0]["text"])
        votes, (approvers, quorum), now = self.votes[request["fingerprint"]], self.policy, self.rig.clock()
        assert all(approved and policy == self.policy for _, approved, policy, _ in votes)
        assert now - votes[-1][3] <= VALID_FOR
        voters = {voter for voter, *_ in votes}
        assert not voters & self.requesters
        seats = [
            {seat for seat in approvers if seat == voter or self.lent.get((seat, voter), 0) > now} - self.requesters
            for voter in voters
        ]
        assert len(voters) >= quorum
        assert all(seats)
        assert len(set().union(*seats)) >= quorum


def test_no_order_of_events_gives_a_write_without_a_valid_approval():
    limits = settings(
        phases=[Phase.generate],  # shrinking restarts the gateway thousands of times
        max_examples=30,
        stateful_step_count=30,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(7)(Approvals), settings=limits)

    assert all(seen[event] for event in ("written", "withheld", "amended", "expired", "rejected")), seen
