from nodgate_bot.api.app import ROUTES, describe

RELEASED = {
    "answers": "answer",
    "approvals": "ask get cancel claim report",
    "approvers": "waiting proof list_delegations delegate revoke",
    "cases": "list_cases get_case command report_outcome",
    "executions": "run get amend cancel resume",
    "workflows": "list_workflows get_workflow list_executions list_all_executions",
}


def test_operations_keep_the_ids_that_generated_clients_use():
    ids = [each["operationId"] for path in describe(ROUTES)["paths"].values() for each in path.values()]

    assert len(ids) == len(set(ids))
    assert set(ids) >= {f"{group}.{name}" for group, names in RELEASED.items() for name in names.split()}
