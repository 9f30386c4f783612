"""What the bot may know of the engine's inside: the records that services take and return, and plain functions.

Nothing here opens a transaction. import-linter keeps the bot away from the modules that these come from.
"""

from nodgate_engine.approvals.actions import readable
from nodgate_engine.approvals.amount_settings import Amount, AmountExpression, Budget
from nodgate_engine.approvals.approvers import DenialReason
from nodgate_engine.approvals.decide import SIGNATURE_MAX_AGE, NextStep, Signed, VoteResult, asserted_actor
from nodgate_engine.approvals.delegations import Delegation
from nodgate_engine.approvals.deliveries import Delivery
from nodgate_engine.approvals.external_resume import WeakSignIn
from nodgate_engine.approvals.first_vote import mark as first_vote_mark
from nodgate_engine.approvals.inbox import Inbox, InboxFilter
from nodgate_engine.approvals.modes import MODES, stricter_mode
from nodgate_engine.approvals.note_drafts import TIME_TO_TYPE, NoteDraft
from nodgate_engine.approvals.queries import RequestView, Tally
from nodgate_engine.approvals.requests import ChangeRequest, Request, Vote
from nodgate_engine.approvals.revisions import LONGEST_NOTE
from nodgate_engine.approvals.suspensions import Effects, SubjectKind
from nodgate_engine.approvals.tokens import parse, unmarked
from nodgate_engine.audit import SearchQuery
from nodgate_engine.audit_export import ExportOptions, ExportStatement, verify_export
from nodgate_engine.cases.commands import Command, CommandName
from nodgate_engine.decisions.evidence import Evidence, verify_evidence
from nodgate_engine.decisions.queries import DecisionFilter, Part, Place, WantedOutcome
from nodgate_engine.decisions.records import CastVote, DecisionRecord, Party, Write
from nodgate_engine.direct import Approval, NewApproval
from nodgate_engine.handlers import ids_in
from nodgate_engine.jobs.queue import Lane
from nodgate_engine.jobs.worker import backoff
from nodgate_engine.operations.cases import CaseState, Kind
from nodgate_engine.operations.records import IN_DOUBT, Operation, State, unknown_steps
from nodgate_engine.operations.send import deadline_has_passed
from nodgate_engine.overviews.marks import Mark
from nodgate_engine.overviews.steps import ItemPage, ShownCall, ShownStep
from nodgate_engine.overviews.summary import Overview, Wanted
from nodgate_engine.pauses import Pause
from nodgate_engine.proofs import Signer
from nodgate_engine.roster import RosterFilter
from nodgate_engine.runs.cancellation import CancelResult
from nodgate_engine.runs.checkpoint import RunOutcome, Status, StepRun
from nodgate_engine.runs.commands import RequestRef
from nodgate_engine.runs.context import EngineConfig, run_url
from nodgate_engine.runs.history import Asked, Decided
from nodgate_engine.runs.mode_changes import ModeChange
from nodgate_engine.runs.queries import RunDetail, withheld_actions
from nodgate_engine.runs.records import Run, step_run_id
from nodgate_engine.runs.suspend import SuspendOutcome
from nodgate_engine.search.queries import RunSearch
from nodgate_engine.services.batches import LARGEST_BATCH, Decision, DecisionResult, needs_form
from nodgate_engine.services.decisions import DecisionPage
from nodgate_engine.services.files import Download
from nodgate_engine.services.sandbox import RunSnapshot
from nodgate_engine.services.starts import Offer, Started, can_be_withdrawn
from nodgate_engine.sessions import Session, SessionCheck, TooManyTries
from nodgate_engine.signed_files import fingerprints_in, read_fingerprint
from nodgate_engine.store.large_turns import LARGE, working_for
from nodgate_engine.store.marker import Marker
from nodgate_engine.store.migrate import Outdated
from nodgate_engine.store.rule_history import RuleHistory, Sections, differing_sections
from nodgate_engine.store.transaction import Entry
from nodgate_engine.trial import TrialProgress
from nodgate_engine.uploads.records import UploadLimits

__all__ = [
    "IN_DOUBT",
    "LARGE",
    "LARGEST_BATCH",
    "LONGEST_NOTE",
    "MODES",
    "SIGNATURE_MAX_AGE",
    "TIME_TO_TYPE",
    "Amount",
    "AmountExpression",
    "Approval",
    "Asked",
    "Budget",
    "CancelResult",
    "CaseState",
    "CastVote",
    "ChangeRequest",
    "Command",
    "CommandName",
    "Decided",
    "Decision",
    "DecisionFilter",
    "DecisionPage",
    "DecisionRecord",
    "DecisionResult",
    "Delegation",
    "Delivery",
    "DenialReason",
    "Download",
    "Effects",
    "EngineConfig",
    "Entry",
    "Evidence",
    "ExportOptions",
    "ExportStatement",
    "Inbox",
    "InboxFilter",
    "ItemPage",
    "Kind",
    "Lane",
    "Mark",
    "Marker",
    "ModeChange",
    "NewApproval",
    "NextStep",
    "NoteDraft",
    "Offer",
    "Operation",
    "Outdated",
    "Overview",
    "Part",
    "Party",
    "Pause",
    "Place",
    "Request",
    "RequestRef",
    "RequestView",
    "RosterFilter",
    "RuleHistory",
    "Run",
    "RunDetail",
    "RunOutcome",
    "RunSearch",
    "RunSnapshot",
    "SearchQuery",
    "Sections",
    "Session",
    "SessionCheck",
    "ShownCall",
    "ShownStep",
    "Signed",
    "Signer",
    "Started",
    "State",
    "Status",
    "StepRun",
    "SubjectKind",
    "SuspendOutcome",
    "Tally",
    "TooManyTries",
    "TrialProgress",
    "UploadLimits",
    "Vote",
    "VoteResult",
    "Wanted",
    "WantedOutcome",
    "WeakSignIn",
    "Write",
    "asserted_actor",
    "backoff",
    "can_be_withdrawn",
    "deadline_has_passed",
    "differing_sections",
    "fingerprints_in",
    "first_vote_mark",
    "ids_in",
    "needs_form",
    "parse",
    "read_fingerprint",
    "readable",
    "run_url",
    "step_run_id",
    "stricter_mode",
    "unknown_steps",
    "unmarked",
    "verify_evidence",
    "verify_export",
    "withheld_actions",
    "working_for",
]
