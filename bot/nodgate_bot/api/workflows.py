"""Routes that list workflows and their runs."""

from typing import Annotated, Any, Literal

from pydantic import Field

from nodgate_bot.api import execution_shapes
from nodgate_bot.api.execution_shapes import ExecutionSummary
from nodgate_bot.api.routing import Call, Route, Shape
from nodgate_engine.errors import NotFound
from nodgate_engine.runs.records import Status
from nodgate_engine.workflow.catalog import Workflow
from nodgate_engine.workflow.document import suggestion


class Paging(Shape):
    page: int = Field(1, ge=1, le=1_000_000)
    size: int = Field(100, ge=1, le=100)


class Page(Shape):
    total: int
    page: int
    size: int


class WorkflowQuery(Paging):
    query: str = ""
    enabled: list[bool] = []
    tags: list[str] = []
    created_by: list[str] = Field([], description="Workflows are files and have no creator, so this matches none.")


class WorkflowSummary(Shape):
    id: str
    name: str
    description: str
    tags: list[str]
    enabled: bool
    valid: bool
    inputs: dict[str, Any] | None
    problems: list[str]


class WorkflowDetail(WorkflowSummary):
    yaml: str


class WorkflowPage(Page):
    results: list[WorkflowSummary]


class ExecutionsQuery(Paging):
    statuses: list[Status] = []
    execution_types: list[Literal["production", "test"]] = []
    omit_step_runs: bool = Field(False, description="Kibana's. A list holds no steps, and no runs of single steps.")
    executed_by: list[Annotated[str, Field(pattern=r"^[^\x00]*$")]] = []


class ExecutionPage(Page):
    results: list[ExecutionSummary]


async def list_workflows(call: Call[WorkflowQuery]) -> WorkflowPage:
    """List the workflows, with the faults of any that did not load."""
    query = call.args
    workflows = await call.engine.runs.workflows(call.principal)
    matching = [
        each
        for each in map(_summary, workflows.values())
        if query.query.casefold() in f"{each.id} {each.name} {each.description}".casefold()
        and (not query.enabled or each.enabled in query.enabled)
        and (not query.tags or set(query.tags) & set(each.tags))
        and not query.created_by
    ]
    shown = matching[(query.page - 1) * query.size :][: query.size]
    return WorkflowPage(results=shown, total=len(matching), page=query.page, size=query.size)


async def get_workflow(call: Call[None]) -> WorkflowDetail:
    """Read one workflow."""
    workflow = (await call.engine.runs.workflows(call.principal)).get(call.id)
    if workflow is None:
        raise _unknown(call)
    return WorkflowDetail(**dict(_summary(workflow)), yaml=workflow.source if workflow.definition else "")


async def list_executions(call: Call[ExecutionsQuery]) -> ExecutionPage:
    """List a workflow's runs, newest first."""
    return await _executions(call, call.id)


async def list_all_executions(call: Call[ExecutionsQuery]) -> ExecutionPage:
    """List the runs of every workflow, newest first."""
    return await _executions(call, None)


async def _executions(call: Call[ExecutionsQuery], workflow_id: str | None) -> ExecutionPage:
    query = call.args
    setup = call.engine.setup
    rows, total = await call.engine.runs.page(
        call.principal,
        workflow_id=workflow_id,
        statuses=query.statuses,
        callers=query.executed_by,
        number=query.page,
        size=query.size,
    )
    if not total and workflow_id is not None and workflow_id not in setup.workflows:
        raise _unknown(call)
    if query.execution_types and "production" not in query.execution_types:
        rows, total = [], 0  # there are no test runs here
    results = [ExecutionSummary(**execution_shapes.summary(row, setup.public_url)) for row in rows]
    return ExecutionPage(results=results, total=total, page=query.page, size=query.size)


def _unknown(call: Call[Any]) -> NotFound:
    return NotFound(f"there is no workflow `{call.id}`{suggestion(call.id, call.engine.setup.workflows)}")


def _summary(workflow: Workflow) -> WorkflowSummary:
    definition = workflow.definition
    return WorkflowSummary(
        id=workflow.id,
        name=definition.name if definition else workflow.id,
        description=definition.description if definition else "",
        tags=list(definition.tags) if definition else [],
        enabled=bool(definition and definition.enabled),
        valid=definition is not None,
        inputs=definition.input_schema if definition else None,
        problems=[fault.brief for fault in workflow.errors],
    )


ROUTES = [
    Route("GET", "/api/workflows", "workflow.read", list_workflows, WorkflowQuery, WorkflowPage),
    Route("GET", "/api/workflows/workflow/{id}", "workflow.read", get_workflow, None, WorkflowDetail),
    Route(
        "GET", "/api/workflows/workflow/{id}/executions", "run.read", list_executions, ExecutionsQuery, ExecutionPage
    ),
    Route("GET", "/api/workflows/executions", "run.read", list_all_executions, ExecutionsQuery, ExecutionPage),
]
