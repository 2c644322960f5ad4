import random
import string

import pytest

from agentsd.manifests.masking import hide_credentials, hide_keys
from tests.compiler.checking import problems

KEY = "sk-proj-" + "aB3dE6gH9jK2mN5pQ8sT1vW4"
MODEL = "kind: Model\nname: m\nmodel: openai/gpt-4o\n"


def printed(project, manifest):
    found = problems(project, manifest)
    assert found
    return "\n".join(map(repr, found))


@pytest.mark.parametrize("key", [KEY, "correct-horse", "9f86d081884c7d659a2feaa0c55ad015"])
@pytest.mark.parametrize(
    "manifest",
    [
        MODEL + "secret: KEY",
        MODEL + "secret:\n  KEY",
        MODEL + "secret: *KEY",
        MODEL + "secret: 'KEY",
        MODEL + "api_key: KEY",
        MODEL + "base_url: https://me:KEY@example.com",
        MODEL + "base_url: https://example.com?api_key=KEY",
        MODEL + "params: {headers: {Authorization: Bearer KEY}}",
        "{kind: Model, name: m, secret: KEY}",
        "secret: KEY\nkind: Model",
        "{kind: Trigger, name: t, webhook: {secret: KEY}}",
        "kind: Toolset\nname: t\npython: t.py\nsecrets:\n  - KEY",
        "{kind: Toolset, name: t, python: t.py, secrets: [A, KEY]}",
    ],
)
def test_a_pasted_secret_is_not_printed(project, manifest, key):
    assert key[-10:] not in printed(project, manifest.replace("KEY", key))


@pytest.mark.parametrize(
    "manifest",
    [
        "kind: KEY",
        "{kind: Agent, name: a, model: KEY}",
        "{kind: Agent, name: a, grants: [KEY, {allow: KEY}]}",
        "{kind: Agent, name: a, instructions: {file: KEY}}",
        "{kind: Agent, name: a, KEY}",
        "{kind: Skill, name: s, steps: {a: {tool: http.get, with: {url: u, headers: KEY}}}}",
        "{kind: Toolset, name: t, python: t.py}",
    ],
)
def test_a_key_is_not_printed_wherever_it_stands(project, manifest):
    project.write("t.py", f"client = connect('{KEY}'")
    assert KEY[-10:] not in printed(project, manifest.replace("KEY", KEY))


@pytest.mark.parametrize(
    "line",
    [
        "secret: OPENAI_API_KEY  # from .env",
        "webhook: {verify: github, secret: GITHUB_WEBHOOK_SECRET_2}",
        "secrets: [S3_ACCESS_KEY, GITHUB_TOKEN]",
        "with: {sort_key: created, page_token: '{{ previous.next }}', max_tokens: 100}",
        'headers: {Authorization: "Bearer {{ inputs.token }}"}',
        "inputs: {token: string, password: {type: string}}",
        "model: bedrock/anthropic.claude-3-5-sonnet-20241022-v2:0",
        "model: huggingface/HuggingFaceTB/SmolLM2-135M-Instruct",
        "tool: shop.getCustomerOrderHistoryById",
        "name: internationalization-report-2026",
        "skills: [sk-learn-helper, hf_model_card]",
        "url: http://127.0.0.1:8080/v1/users/@me",
        "timezone: America/Argentina/ComodRivadavia",
    ],
)
def test_an_ordinary_line_is_shown_as_it_is(line):
    assert hide_credentials(line) == line


@pytest.mark.parametrize(
    "alphabet", [string.hexdigits[:16], string.ascii_letters + string.digits, string.ascii_letters]
)
def test_random_keys_with_no_known_prefix_are_hidden(alphabet):
    rng = random.Random(1)
    for _ in range(200):
        assert hide_keys("".join(rng.choices(alphabet, k=40))) == "*" * 40
