"""Stands in for your shop's API."""

from agentsd import ToolContext, ToolError, tool

ORDERS = {"A-1": {"customer": "ann@example.com", "total": 20.0}}


@tool
def refund(order: str, context: ToolContext) -> str:
    """Refund an order of this customer's in full.

    Args:
        order: The order's number, such as A-1.
    """
    found = ORDERS.get(order)
    if not found or found["customer"] != context.user:  # the trigger sets the user, so no ticket can claim another
        raise ToolError(f"this customer has no order {order}")
    return f"Refunded ${found['total']:.2f}."
