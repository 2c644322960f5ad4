"""A small shop's agents, with a bit of everything that the dashboard shows."""

import json

from tests.support.scripted_model import calls, text

TOOLS = '''
    @tool(effect="read")
    async def order(number: int) -> dict:
        """Look an order up."""
        if number == 404:
            raise ToolError("there is no order 404")
        return {"number": number, "item": "Walnut desk lamp", "total": 84.5, "status": "delivered"}

    @tool(effect="read")
    async def carrier(number: int) -> dict:
        """Ask the carrier about a parcel."""
        while (HERE / "hold").exists():
            await asyncio.sleep(0.02)
        if number == 7731 and log("carrier") == 1:
            raise ToolError("the carrier answered 503")
        return {"damaged": True, "delivered": "Tuesday"}

    @tool
    async def refund(number: int, amount: float, note: str = "") -> str:
        """Pay a customer back."""
        log(f"refunded {number}")
        return "re_3Nk1x"
'''

MANIFESTS = """
kind: Model
name: default
model: openai/gpt-4o-mini
base_url: {url}
price: {{input: 0.15, output: 0.6}}
---
kind: Agent
name: support
description: Answers customers, and refunds them when a person agrees.
instructions: You work at a lamp shop's help desk. Be brief and kind.
skills: [handle-ticket]
budget: {{usd: 0.5, steps: 200}}
grants:
  - orders
  - allow: [memory.get, memory.set, human.ask]
  - {{allow: t.refund, approval: required, limit: 20/day}}
  - deny: memory.delete
---
{{kind: Agent, name: reporter, description: Writes the morning digest., skills: [digest], grants: [orders]}}
---
{{kind: Grant, name: orders, rules: [{{allow: [t.order, t.carrier]}}]}}
---
kind: Skill
name: handle-ticket
description: Read a ticket, check the order, and answer.
inputs:
  number: {{type: integer, description: The order's number}}
  body: string
  tone: {{enum: [warm, formal], default: warm}}
steps:
  classify:
    llm: "Classify this ticket: {{{{ inputs.body }}}}"
    schema: {{type: object, required: [intent], properties: {{intent: {{enum: [refund, question]}}}}}}
  order: {{tool: t.order, with: {{number: "{{{{ inputs.number }}}}"}}}}
  parcel: {{tool: t.carrier, with: {{number: "{{{{ steps.order.number }}}}"}}, retry: {{attempts: 3, backoff: 0.1}}}}
  refund:
    tool: t.refund
    when: "{{{{ steps.classify.intent == 'refund' and steps.parcel.damaged }}}}"
    with: {{number: "{{{{ inputs.number }}}}", amount: "{{{{ steps.order.total }}}}", note: "{{{{ inputs.body }}}}"}}
  reply: {{llm: "Write a {{{{ inputs.tone }}}} reply about {{{{ steps.order.item }}}}.", after: refund}}
output: "{{{{ steps.reply }}}}"
---
{{kind: Skill, name: digest, description: Sum up yesterday., steps: {{write: {{llm: Summarise yesterday.}}}}}}
---
{{kind: Trigger, name: morning, cron: "0 9 * * *", timezone: Europe/Berlin, agent: reporter, skill: digest}}
---
kind: Trigger
name: new-ticket
event: tickets
agent: support
skill: handle-ticket
with: {{number: "{{{{ event.data.number }}}}", body: "{{{{ event.data.body }}}}"}}
---
{{kind: Knowledge, name: handbook, description: How we work., files: [handbook]}}
"""


def _answer(body, delay):
    last = body["messages"][-1]
    options = {"delay": delay, "usage": {"prompt_tokens": 1840, "completion_tokens": 212}}
    if last["role"] == "tool":
        return text("Order 7731, a walnut desk lamp, was delivered on Tuesday.", **options)
    if last["content"].startswith("Classify"):
        return text(json.dumps({"intent": "refund" if "broken" in last["content"] else "question"}), **options)
    if last["content"].startswith("Where"):
        [name] = [it["function"]["name"] for it in body["tools"] if it["function"]["name"].endswith("order")]
        return calls((name, {"number": 7731}), **options)
    if last["content"].startswith("Summarise"):
        return text("41 tickets, 3 refunds. Damage in transit is up.", **options)
    return text("Thanks for writing. We have looked into your lamp, and all is in hand.", **options)


def write_shop(project, model, delay=0):
    """Gives the manifests, to be applied."""
    model.respond(lambda body: _answer(body, delay))
    project.tools(TOOLS)
    project.write("handbook/refunds.md", "# Refunds\n\nA lamp that arrives broken is refunded in full.\n")
    return MANIFESTS.format(url=model.url)


async def ticket(platform, number, body):
    """The run that a delivery starts, once it has ended or waits."""
    return await platform.runs.finish(
        (await platform.triggers.fire("new-ticket", {"number": number, "body": body})).run
    )
