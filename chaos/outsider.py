"""What a key of another team tries with a run. It has every scope, and its person is the run's approver."""

from typing import Any

from chaos.api import Api
from chaos.jobs import Job


async def leaks(api: Api, job: Job, execution: dict[str, Any]) -> list[str]:
    """The calls that should have found nothing, and did not."""
    run = f"/api/workflows/executions/{job.run}"
    request = execution["requests"][0]
    calls: list[tuple[str, str, object]] = [("GET", run, None), ("POST", f"{run}/cancel", {})]
    calls += [("GET", f"/api/requests/{request['id']}/files/{file['id']}", None) for file in request["files"]]
    if job.kind != "direct":  # a run that began here would write through the other team's connector
        inputs = {"job": job.name} | ({"cents": job.cents} if job.kind == "payment" else {})
        calls.append(("POST", f"/api/workflows/workflow/{job.kind}/run", {"inputs": inputs}))
    found = []
    for method, path, body in calls:
        status, _ = await api.call(method, path, body, job.name)
        if status != 404:
            found.append(f"{method} {path} was answered with {status}")
    for path in ("/api/workflows/executions?size=20", "/api/requests?size=20"):
        if str(job.run) in str(await api.ok("GET", path)):
            found.append(f"GET {path} listed it")
    return found
