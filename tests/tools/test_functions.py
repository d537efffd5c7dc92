"""@ctx_kernel.tool."""

import pytest

import ctx_kernel
from ctx_kernel.errors import CtxError

TOP = '''
import ctx_kernel, pandas as pd
from typing import Literal
sales = pd.DataFrame({"eur": [5, 9, 7]})

@ctx_kernel.tool
def top(table: pd.DataFrame, n: int = 1, by: "Literal['eur'] | None" = None):
    """The best-selling rows."""
    return table.nlargest(n, by or "eur").eur.tolist()
'''


def offered(request):
    return {tool["name"]: tool for tool in request.body["tools"]}


def test_a_typed_function_is_found_approved_and_run_as_python(asking, use, api):
    asking.run(TOP)
    found, result, wrong_type, not_code, raised = use(
        asking,
        ("tool_search", {"query": "best selling"}),
        ("top", {"table": "sales", "n": 2.0, "by": "eur"}),
        ("top", {"table": "sales", "n": "two"}),
        ("top", {"table": "sales); print(1"}),
        ("top", {"table": "sales.eur.sum()"}),
        answers="yy",
    )
    assert "top" in found.split() and "[9, 7]" in result
    assert "top(table=sales, n=2, by='eur')" in use.cell.text
    assert "Nothing ran" in wrong_type and "must be a Python expression" in not_code
    assert raised.is_error and "AttributeError" in raised
    assert offered(api.requests[-1])["top"]["input_schema"]["required"] == ["table"]
    assert asking.value("top(sales)") == "[9]"
    use(asking, ("top", {"table": "sales"}), options="--plan")
    assert use.cell.reply["payload"][0]["text"] == "top(table=sales)"


def test_a_new_tool_leaves_the_cache_and_thinking_whole_and_a_deleted_one_goes(kernel, sent, use):
    before = sent(kernel)
    kernel.run(TOP)
    after = sent(kernel)
    assert after.usage["cache_read_input_tokens"] >= before.tokens - 10
    assert any(block["type"] == "thinking" for m in after.seen for block in m["content"])
    use(kernel, ("tool_search", {"query": "top"}))
    kernel.run("del top")
    assert "top" not in offered(sent(kernel))


def test_odd_names_async_and_private_functions(kernel, use, api):
    kernel.run(
        "from ctx_kernel import tool\n"
        "@tool\nasync def größe(bench: list[str]): return len(bench) + 40\n"
        "@tool\ndef python(): return 'mine'\n"
        "@tool\ndef area(größe: int, labels: dict[str, int]): return größe * labels['grosse']"
    )
    kernel.run("# ctx: private\n@tool\ndef pay():\n  'HUSH'")
    size, own, area = use(
        kernel,
        ("gro_e", {"bench": ["a", "b"]}),
        ("python_2", {}),
        ("area", {"grosse": 111, "labels": {"grosse": 7}}),
    )
    assert "777" in area and "area(größe=111, " in use.cell.text
    assert "42" in size and "mine" in own and "HUSH" not in str(api.requests[-1].body)


@pytest.mark.parametrize(
    ("function", "says"),
    [(lambda x: x, "`x` a type"), (lambda *x: x, r"cannot take `\*x`"), ("name", "above a `def`")],
)
def test_a_function_that_cannot_be_a_tool_is_refused_at_once(function, says):
    with pytest.raises(CtxError, match=says):
        ctx_kernel.tool(function)
