import pytest

from agentsd.contracts.errors import Failure
from agentsd.templates import compile_text, compile_value, limits

MEBIBYTE = "x" * 2**20


@pytest.mark.parametrize(
    "template",
    [
        "{{ 'a' * 10**9 }}",
        "{{ 10**9 * [0] }}",
        "{{ [big] * 100 }}",
        "{{ 10 ** (10 ** 10) }}",
        "{{ range(10**30) }}",
        "{{ 'a' | center(10**9) }}",
        "{{ 'a'.zfill(10**9) }}",
        "{{ 'a\nb' | indent(10**9) }}",
        "{{ '%1000000000d' % 1 }}",
        "{{ '%.1000000000f' | format(1) }}",
        "{{ ('%(a)s' * 100) % {'a': big} }}",
        "{{ big | replace('x', big) }}",
        "{{ range(1000) | join(big) }}",
        "{{ range(1000) | map('center', 10**6) }}",
        "{{ range(1000) | map(attribute='x', default=big) }}",
        "{{ [1] | batch(10**9, 0) }}",
        "{{ [1] | slice(10**9) }}",
        "{{ 5 | round(-1000000000) }}",
        "{{ range(100000) | select('in', range(100000)) }}",
        "{{ big }}" * 33,
        "{% for a in range(33) %}{{ big }}{% endfor %}",
        "{% set x %}{% for a in range(33) %}{{ big }}{% endfor %}{% endset %}",
        "{% for a in range(100000) %}{% for b in range(100000) %}{% endfor %}{% endfor %}",
        "{% for a in range(100000) %}{% if 'y' in big %}{% endif %}{% endfor %}",
        "{% set l = [big] %}{% for a in range(100000) %}{% if l | max %}{% endif %}{% endfor %}",
        "{% set a = 'x' %}" + "{% set a = a ~ a %}" * 40,
        "{% set a = 'x' %}" + "{% set a = a + a %}" * 40,
        "{% set a = big %}" + "{% set a = [a, a] %}" * 40,
        "{% set a = big %}" + "{% set a = dict(x=a, y=a) %}" * 40,
        "{% set a = 3 %}" + "{% set a = a * a %}" * 40,
    ],
    ids=lambda template: template[:70],
)
def test_a_runaway_template_is_refused(template):
    with pytest.raises(Failure, match=r"too large|too much work"):
        compile_value(template)({"big": MEBIBYTE})


def test_text_may_fill_its_limit_in_bytes():
    render = compile_text("{{ a }}{{ a }}")
    assert len(render({"a": MEBIBYTE * 16})) == 32 * 2**20
    with pytest.raises(Failure, match="32 MiB"):
        render({"a": "é" * 9 * 2**20})


def test_a_loop_over_many_real_items_is_not_refused(monkeypatch):
    """A tenth of 100,000 rows, under a tenth of the limits."""
    for name in ("MAX_STEPS", "MAX_SIZE"):
        monkeypatch.setattr(limits, name, getattr(limits, name) // 10)
    rows = [{"id": index, "name": f"row {index}", "tags": ["a", "b"]} for index in range(10_000)]
    text = compile_text(
        "{% for row in rows | selectattr('name') | sort(attribute='id') %}"
        "{% if 'a' in row.tags %}{{ loop.index }}. {{ row.name | upper }}: {{ row.tags | join(', ') }}\n{% endif %}"
        "{% endfor %}"
    )({"rows": rows})
    assert text.endswith("10000. ROW 9999: a, b\n")


def test_each_render_has_its_own_allowance():
    render = compile_value("{{ (big * 30) | length }}")
    assert [render({"big": MEBIBYTE}) for _ in range(12)] == [30 * 2**20] * 12
