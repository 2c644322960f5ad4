"""Finds out whether Temporal can be used. Its workers never tell: they poll again for as long as it is gone."""

import re
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.service import RPCError

PATIENCE = timedelta(seconds=10)
FAILURES = (RPCError, RuntimeError)
"""A client that cannot connect raises the latter."""


async def trouble_with(client: Client) -> str | None:
    """It takes the key and the namespace too."""
    try:
        request = DescribeNamespaceRequest(namespace=client.namespace)
        await client.workflow_service.describe_namespace(request, timeout=PATIENCE)
    except FAILURES as error:
        return explain(error)
    return None


def explain(error: BaseException) -> str:
    """The system's own words, if Rust's nested description of the error holds any."""
    text = str(error.__cause__ or error)
    return found[1] if (found := re.search(r'Os \{[^}]* message: "([^"]+)"', text)) else text[:300]
